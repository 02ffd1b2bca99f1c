"""How close pictures come to a converged render."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from denoise_core.filter.arrays import Array

PATCH = 32
# The square of a quarter of a level of 255. Noise in the references hides less.
UNSEEN = 1e-6


def tone_map(image: Array) -> Array:
    positive = np.maximum(image[..., :3], 0, dtype=np.float64)
    return (positive / (1 + positive)) ** (1 / 2.2)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def psnr(image: Array, reference: Array) -> float:
    return float(-20 * np.log10(rms(tone_map(image) - tone_map(reference))))


def squared_error(image: Array, one: Array, other: Array) -> float:
    """Against two references with noise of their own each, which cancels in the product."""
    return float(np.mean(_squared_errors(image, one, other)))


def _squared_errors(image: Array, one: Array, other: Array) -> Array:
    toned = tone_map(image)
    return (toned - tone_map(one)) * (toned - tone_map(other))


def worst_patch(image: Array, rival: Array, one: Array, other: Array) -> float:
    """The least gain on a rival, in decibels, in any of the squares that tile the picture."""
    height, width = (side // PATCH for side in image.shape[:2])
    ours, theirs = (
        _squared_errors(each, one, other)
        .reshape(height, PATCH, width, -1)
        .mean((1, 3))
        .clip(UNSEEN)
        for each in (image, rival)
    )
    return float(10 * np.log10(theirs / ours).min())


def squared_flicker(
    pair: Sequence[Array], one: Sequence[Array], other: Sequence[Array], vectors: Array
) -> float:
    """How the error changes from one frame to the next, followed along the latter's vectors."""
    height, width, _ = vectors.shape
    y, x = np.indices((height, width)) + np.moveaxis(vectors[..., 1::-1], 2, 0)
    seen = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)

    def change(references: Sequence[Array]) -> Array:
        before, now = (tone_map(a) - tone_map(b) for a, b in zip(pair, references, strict=True))
        return (now - _bilinear(before, x.clip(0, width - 1), y.clip(0, height - 1)))[seen]

    return float(np.mean(change(one) * change(other)))


def interpolated(x: float, xs: Sequence[float], ys: Any) -> float:
    """Along the nearest segment, also beyond the ends."""
    end = int(np.clip(np.searchsorted(xs, x), 1, len(xs) - 1))
    return float(np.polyval(np.polyfit(xs[end - 1 : end + 1], ys[end - 1 : end + 1], 1), x))


def _bilinear(image: Array, x: Array, y: Array) -> Array:
    padded = np.pad(image, ((0, 1), (0, 1), (0, 0)), "edge")
    left, top = x.astype(int), y.astype(int)
    right, down = (x - left)[..., None], (y - top)[..., None]
    upper, lower = (
        padded[row, left] * (1 - right) + padded[row, left + 1] * right for row in (top, top + 1)
    )
    return upper * (1 - down) + lower * down
