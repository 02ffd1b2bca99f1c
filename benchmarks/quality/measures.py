"""How close pictures come to a converged render."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from denoise_core.filter.arrays import Array


def tone_map(image: Array) -> Array:
    positive = np.maximum(image[..., :3], 0, dtype=np.float64)
    return (positive / (1 + positive)) ** (1 / 2.2)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def psnr(image: Array, reference: Array) -> float:
    return float(-20 * np.log10(rms(tone_map(image) - tone_map(reference))))


def squared_error(image: Array, one: Array, other: Array) -> float:
    """Against two references with noise of their own each, which cancels in the product."""
    toned = tone_map(image)
    return float(np.mean((toned - tone_map(one)) * (toned - tone_map(other))))


def flicker(
    images: Sequence[Array], references: Sequence[Array], vectors: Sequence[Array]
) -> float:
    """The RMS change of the tone-mapped error from frame to frame, followed along the vectors."""
    errors = [tone_map(a) - tone_map(b) for a, b in zip(images, references, strict=True)]
    changes = []
    for (before, now), vector in zip(pairwise(errors), vectors[1:], strict=True):
        height, width, _ = now.shape
        y, x = np.indices((height, width)) + np.moveaxis(vector[..., 1::-1], 2, 0)
        seen = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
        changes.append((now - _bilinear(before, x.clip(0, width - 1), y.clip(0, height - 1)))[seen])
    return rms(np.concatenate(changes))


def _bilinear(image: Array, x: Array, y: Array) -> Array:
    padded = np.pad(image, ((0, 1), (0, 1), (0, 0)), "edge")
    left, top = x.astype(int), y.astype(int)
    right, down = (x - left)[..., None], (y - top)[..., None]
    upper, lower = (
        padded[row, left] * (1 - right) + padded[row, left + 1] * right for row in (top, top + 1)
    )
    return upper * (1 - down) + lower * down
