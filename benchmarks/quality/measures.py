"""Measures of how close a picture is to a converged render."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from denoise_core.filter.arrays import Array
from denoise_core.filter.regions import blur, spread

PATCH = 32
# The smallest squared error that counts, a quarter of an 8-bit level squared. Smaller errors are
# lost in the references' noise.
UNSEEN = 1e-6


def tone_map(image: Array) -> Array:
    positive = np.maximum(image[..., :3], 0, dtype=np.float64)
    return (positive / (1 + positive)) ** (1 / 2.2)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def squared_error(image: Array, one: Array, other: Array) -> float:
    """Return the mean squared error against two references, whose noise cancels in the product."""
    return float(np.mean(_squared_errors(image, one, other)))


def _squared_errors(image: Array, one: Array, other: Array) -> Array:
    toned = tone_map(image)
    return (toned - tone_map(one)) * (toned - tone_map(other))


def worst_patch(image: Array, rival: Array, one: Array, other: Array) -> tuple[float, float]:
    """Return the lowest gain over `rival` in any patch, in decibels: as measured, and with margin.

    The margin allows each patch two standard errors of the references' noise.
    """

    def sums(values: Array) -> Array:
        squares = sliding_window_view(values, (PATCH, PATCH))[:: PATCH // 4, :: PATCH // 4]
        return squares.sum((2, 3))

    def two_standard_errors(noise: Array) -> Array:
        return 2 * np.sqrt(sums(np.square(noise.mean(2)))) / PATCH**2

    ours, theirs = (
        sums(_squared_errors(each, one, other).mean(2)) / PATCH**2 for each in (image, rival)
    )
    noise, loss = tone_map(one) - tone_map(other), ours - theirs
    sure_loss = loss - two_standard_errors((tone_map(image) - tone_map(rival)) * noise)
    losses = (
        loss / theirs.clip(UNSEEN),
        sure_loss / (theirs + two_standard_errors(noise**2 / 2)).clip(UNSEEN),
    )
    measured, sure = (float(-10 * np.log10(max(1 + each.max(), UNSEEN))) for each in losses)
    return measured, max(sure, measured)


def small_light(image: Array, reference: Array) -> float:
    """Sum an image's light above the background, around the reference's bright specks."""
    truth = reference[..., :3].sum(2)
    background = np.median(sliding_window_view(np.pad(truth, 5, "edge"), (11, 11)), (2, 3))
    near = spread(truth > 2 * background + truth.mean(), 1)
    return float((image[..., :3].sum(2) - background)[near].sum())


def change_kept(pair: Array, references: Array) -> float:
    """Return the fraction of the references' visible change that a pair of frames keeps."""
    (ours,), (truth,) = (np.diff(tone_map(each), axis=0) for each in (pair, references))
    visible = np.abs(truth) > 0.05
    return float((ours * truth)[visible].sum() / np.square(truth[visible]).sum())


def light_kept(changes: Array, true_changes: Array) -> float:
    """Return the fraction of a lighting change that frames keep. `true_changes` may be noisy."""
    ours, truth = (
        np.array([blur(blur(each[..., :3], 2), 2) for each in frames])
        for frames in (changes, true_changes)
    )
    return float((ours * truth).sum() / np.square(truth).sum())


def squared_flicker(
    pair: Sequence[Array], one: Sequence[Array], other: Sequence[Array], vectors: Array
) -> float:
    """Return the mean squared change of the error between two frames, along motion vectors.

    `vectors` belongs to the second frame. `one` and `other` are independent references.
    """
    height, width, _ = vectors.shape
    y, x = np.indices((height, width)) + np.moveaxis(vectors[..., 1::-1], 2, 0)
    seen = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)

    def change(references: Sequence[Array]) -> Array:
        before, now = (tone_map(a) - tone_map(b) for a, b in zip(pair, references, strict=True))
        return (now - _bilinear(before, x.clip(0, width - 1), y.clip(0, height - 1)))[seen]

    return float(np.mean(change(one) * change(other)))


def _bilinear(image: Array, x: Array, y: Array) -> Array:
    padded = np.pad(image, ((0, 1), (0, 1), (0, 0)), "edge")
    left, top = x.astype(int), y.astype(int)
    right, down = (x - left)[..., None], (y - top)[..., None]
    upper, lower = (
        padded[row, left] * (1 - right) + padded[row, left + 1] * right for row in (top, top + 1)
    )
    return upper * (1 - down) + lower * down
