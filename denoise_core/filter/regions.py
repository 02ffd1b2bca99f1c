"""Operations on a pixel's surroundings. Arrays start with rows and columns."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backends.device_arrays import on_device
from .arrays import Array
from .native import filtered

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

NEIGHBOURS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
NOWHERE = -1
WRAPPED_AXES = {"none": (), "x": (1,), "xy": (0, 1)}


def spread(mask: Mask, radius: int) -> Mask:
    """Grow the mask by `radius` pixels in every direction, diagonals included."""
    return _over_squares(np.logical_or, mask, radius)


def brightest_near(image: Array, radius: int) -> Array:
    """Return the largest value in the square around each pixel."""
    return _over_squares(np.maximum, image, radius)


def patches(mask: Mask) -> Mask:
    """Keep only the marked values in patches of three pixels or more, channel by channel."""
    # Pad with zeros, since `blur` repeats the edge and would count a lone pixel there twice.
    around = blur(np.pad(mask.astype(np.float32), ((1, 1), (1, 1), (0, 0))), 1)[1:-1, 1:-1]
    return mask & spread(mask & (around > 2.5 / 9), 1)


def blur(image: Array, radius: int) -> Array:
    """Return the mean of the square around each pixel."""
    side = 2 * radius + 1
    is_picture = image.ndim == 3 and image.shape[2] in (3, 4) and image.dtype == np.float32
    if is_picture and not on_device(image):
        return filtered(image, [1 / side] * side, threads=1)
    return _over_squares(np.add, image, radius) / side**2


def _over_squares(combine: np.ufunc, image: NDArray[Any], radius: int) -> NDArray[Any]:
    height, width = image.shape[:2]
    padded = np.pad(image, [(radius, radius)] * 2 + [(0, 0)] * (image.ndim - 2), "edge")
    rows = padded[:height].copy()
    for shift in range(1, 2 * radius + 1):
        combine(rows, padded[shift : shift + height], out=rows)
    result = rows[:, :width].copy()
    for shift in range(1, 2 * radius + 1):
        combine(result, rows[:, shift : shift + width], out=result)
    return result


def nearest(known: Mask, reach: float = math.inf) -> Indices:
    """Return each pixel's nearest known pixel as a flat index, or `NOWHERE` if none is in reach."""
    height, width = known.shape
    counted = np.cumsum(np.ones_like(known, np.intp)).reshape(known.shape)
    own = np.where(known, counted - 1, NOWHERE)
    # The search grows in rings. The padding counts as filled, which stops them at the edges.
    sources = np.pad(own, 1, constant_values=0).ravel()
    ring = np.flatnonzero(np.pad(known & spread(~known, 1), 1))
    while ring.size and reach > 0:
        reached = []
        for rows, columns in NEIGHBOURS:
            step = rows * (width + 2) + columns
            free = ring[sources[ring + step] == NOWHERE]
            sources[free + step] = sources[free]
            reached.append(free + step)
        ring, reach = np.concatenate(reached), reach - 1
    return sources.reshape(height + 2, width + 2)[1:-1, 1:-1]


def label_parts(mask: Mask) -> Indices:
    """Give each connected region of the mask a label of its own, and all other pixels 0."""
    starts = mask & ~np.pad(mask, ((0, 0), (1, 0)))[:, :-1]
    runs: Indices = np.cumsum(starts).reshape(mask.shape) * mask
    touching = mask[1:] & mask[:-1] & (starts[1:] | starts[:-1])
    pairs = np.stack([runs[1:][touching], runs[:-1][touching]])
    roots = np.arange(runs.max() + 1)
    while (roots[pairs[0]] != roots[pairs[1]]).any():
        np.minimum.at(roots, roots[pairs].max(axis=0), roots[pairs].min(axis=0))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots[runs]
