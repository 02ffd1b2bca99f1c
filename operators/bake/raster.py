"""From a mesh's UV triangles to the texels of each island."""

from collections.abc import Iterator

import numpy as np

from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.regions import Indices

# Where in a texel Blender's baker looks for the surface.
_SAMPLE = np.array([0.501, 0.502])
# The texels to rasterise at a time. It bounds the memory, however much the triangles overlap.
_BATCH = 4_000_000


def island_numbers(vertices: Indices, uvs: Array, triangles: Indices) -> Indices:
    """Number each triangle's UV island, from 1. `vertices` and `uvs` are per face corner."""
    rounded = np.rint(uvs * 1e5).astype(np.int64)
    order = np.lexsort((*rounded.T, vertices))
    keys = np.column_stack([vertices, rounded])[order]
    points = np.empty_like(order)
    points[order] = np.cumsum(np.diff(keys, axis=0, prepend=keys[:1]).any(axis=1))
    corners = points[triangles]
    roots = np.arange(len(points))
    while ((found := roots[corners]) != (least := found.min(axis=1, keepdims=True))).any():
        np.minimum.at(roots, found.ravel(), least.repeat(3))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    numbers: Indices = np.unique(least.ravel(), return_inverse=True)[1] + 1
    return numbers


def rasterize(
    triangles: Array, numbers: Indices, height: int, width: int, *, conservative: bool
) -> Indices:
    """Give each texel the number of its triangle, or 0. `triangles` is count x 3 x (u, v).

    `conservative`: a texel with no triangle at its centre goes to any that touches it.
    """
    labels = np.zeros(height * width, np.intp)
    for reach in (0.5, 0) if conservative else (0,):
        for texels, owners in covered(triangles, height, width, reach):
            labels[texels] = numbers[owners]
    return labels.reshape(height, width)


def covered(
    triangles: Array, height: int, width: int, reach: float = 0
) -> Iterator[tuple[Indices, Indices]]:
    """Yield in batches the texels within reach of triangles: flat indices and triangle indices."""
    points = np.nan_to_num(triangles.astype(np.float64)) * (width, height) - _SAMPLE
    low = np.ceil(points.min(axis=1) - reach).clip(0, (width, height)).astype(np.intp)
    high = (np.floor(points.max(axis=1) + reach) + 1).clip(0, (width, height)).astype(np.intp)
    areas = (high - low).prod(axis=1)
    drawn = np.flatnonzero(areas)
    batches = np.cumsum(areas[drawn]) // _BATCH
    for batch in np.split(drawn, np.flatnonzero(np.diff(batches)) + 1):
        owners, rows = _ranges(low[batch, 1], high[batch, 1])
        starts, ends = _spans(points[batch][owners], rows, width, reach)
        spans, columns = _ranges(starts, ends)
        yield rows[spans] * width + columns, batch[owners][spans]


def _spans(points: Array, rows: Indices, width: int, reach: float) -> tuple[Indices, Indices]:
    """Return the start and end of the columns in each row that are within reach of its triangle."""
    (x, y), (next_x, next_y) = points.T, np.roll(points, 1, axis=1).T
    # A triangle's extremes in a strip are where it crosses the strip's edges, or at its corners.
    with np.errstate(divide="ignore", invalid="ignore"):
        along = np.stack([(rows + side - y) / (next_y - y) for side in {-reach, reach}])
        places = np.vstack([*(x + along * (next_x - x)), x])
        hit = np.vstack([*((along >= 0) & (along <= 1)), np.abs(y - rows) < reach])
    left = np.where(hit, places, np.inf).min(axis=0) - reach
    right = np.where(hit, places, -np.inf).max(axis=0) + reach
    starts, ends = ((np.floor(edge) + 1).clip(0, width).astype(np.intp) for edge in (left, right))
    return starts, np.maximum(starts, ends)


def _ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """Concatenate the ranges. Return the index of each value's range, and the values."""
    lengths = ends - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (ends - np.cumsum(lengths))[owners]
