"""The margin that a bake draws around its islands, to be drawn again from clean texels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...denoise_core.filter.regions import NOWHERE, Indices, nearest
from .atlas import Layout
from .raster import covered


def margin_sources(labels: Indices, reach: int, layouts: Sequence[Layout]) -> Indices:
    """For each texel the flat index of the island's texel that it shows, or `NOWHERE`.

    Beside a seam of the layouts that is the surface across the seam, as with Blender's Adjacent
    Faces. Elsewhere it is the nearest one, as with Extend.
    """
    height, width = labels.shape
    closest = nearest(labels != 0, reach).ravel()
    if not layouts:
        return closest.reshape(labels.shape)
    islands = np.where(closest == NOWHERE, 0, labels.ravel()[closest])

    def texel_at(points: Any) -> Indices:
        rows, columns = points.imag.clip(0, height - 1), points.real.clip(0, width - 1)
        return rows.astype(np.intp) * width + columns.astype(np.intp)

    seams = np.concatenate([_seams(layout) for layout in layouts], axis=2) @ (width, 1j * height)
    seams = seams[..., np.isfinite(seams).all(axis=(0, 1)) & (seams[:, 0] != seams[:, 1]).all(0)]
    (start, far_start), (along, far_along) = seams[:, 0], seams[:, 1] - seams[:, 0]
    inward, far_inward = _inward(*seams[0]), _inward(*seams[1])
    strips = start + np.array([[0], [1], [1], [0], [1], [0]]) * along
    strips -= (
        np.array([[0], [0], [1], [0], [1], [1]]) * inward * (reach + 1)
    )  # An island may overhang.
    corners = strips.T.reshape(-1, 3)
    triangles = np.stack([corners.real / width, corners.imag / height], axis=2)

    sources, depths = closest.copy(), np.where(labels.ravel() == 0, np.inf, -np.inf)
    for texels, halves in covered(triangles, height, width):
        seam = halves // 2
        offset = texels % width + 1j * (texels // width) + (0.5 + 0.5j) - start[seam]
        share, depth = (offset / along[seam]).real, -(offset / inward[seam]).real
        foot, far_foot = (
            start[seam] + share * along[seam],
            far_start[seam] + share * far_along[seam],
        )
        scale = np.abs(far_along[seam] / along[seam])
        across = texel_at(far_foot + far_inward[seam] * depth * scale)
        # A strip may run past another island, on either side of the seam.
        fits = (islands[texels] == islands[texel_at(foot + inward[seam])]) & (
            islands[across] == islands[texel_at(far_foot + far_inward[seam])]
        )
        fits &= (islands[texels] != 0) & (islands[across] != 0)
        np.minimum.at(depths, texels[fits], depth[fits])
        fits &= depth == depths[texels]
        sources[texels[fits]] = closest[across[fits]]
    return sources.reshape(labels.shape)


def _seams(layout: Layout) -> Any:
    """Each seam from both its sides: near and far x start, end and apex x count x (u, v)."""
    edges = np.concatenate([np.roll(layout.triangles, turn, axis=1) for turn in range(3)])
    backwards = layout.vertices[edges[:, 0]] > layout.vertices[edges[:, 1]]
    edges[backwards] = edges[backwards][:, [1, 0, 2]]
    edges = edges[np.lexsort(layout.vertices[edges[:, :2]].T)]
    ends, uvs = layout.vertices[edges[:, :2]], layout.uvs[edges]
    shared = (ends[1:] == ends[:-1]).all(axis=1)
    first = np.flatnonzero(shared & (np.abs(np.diff(uvs[:, :2], axis=0)) > 1e-5).any(axis=(1, 2)))
    return uvs[[np.r_[first, first + 1], np.r_[first + 1, first]]].swapaxes(1, 2)


def _inward(start: Any, end: Any, apex: Any) -> Any:
    """A step of one texel from an edge into its triangle. Points are complex numbers."""
    return (
        (end - start)
        / np.abs(end - start)
        * np.where(((apex - start) / (end - start)).imag < 0, -1j, 1j)
    )
