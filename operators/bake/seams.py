"""Where UV islands meet on the mesh, and what lies across a seam. Points are complex numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...denoise_core.filter.regions import NOWHERE, Indices, nearest
from ...denoise_core.passes.buffers import Atlas
from .atlas import Layout
from .raster import covered

# A seam is smooth if the cosine between its normals is above this. Below, light differs too much.
_SMOOTH = 0.85


@dataclass(frozen=True, eq=False)
class Crossing:
    """Texels just outside seams, and for each some points in texel coordinates."""

    texels: Indices
    depth: Any
    """How far each texel lies beyond its seam."""
    shown: Any
    """The point across the seam that each texel shows."""
    inside: Any
    """A point just inside the seam on the texel's own side. `far_inside` is on the other side."""
    far_inside: Any


def seams_of(layouts: Sequence[Layout], size: tuple[int, ...], *, only_smooth: bool = False) -> Any:
    """Find the layouts' seams in texel coordinates, each once from either side.

    The array's axes are the side (near, far), the triangle's corner (start, end, apex) and the
    seam.
    """
    found = [_seams(layout, only_smooth) for layout in layouts]
    seams = np.concatenate(found, axis=2) @ (size[1], 1j * size[0])
    return seams[..., np.isfinite(seams).all(axis=(0, 1)) & (seams[:, 0] != seams[:, 1]).all(0)]


def cross(seams: Any, reach: int, size: tuple[int, ...], corner: complex = 0) -> Iterator[Crossing]:
    """Yield in batches the texels of a box that lie outside a seam and within reach of it."""
    height, width = size
    (start, far_start), (along, far_along) = seams[:, 0], seams[:, 1] - seams[:, 0]
    inward, far_inward = _inward(*seams[0]), _inward(*seams[1])
    strips = start - corner + np.array([[0], [1], [1], [0], [1], [0]]) * along
    # The strips reach one texel further, since an island may overhang its seam by that much.
    strips -= np.array([[0], [0], [1], [0], [1], [1]]) * inward * (reach + 1)
    corners = strips.T.reshape(-1, 3)
    triangles = np.stack([corners.real / width, corners.imag / height], axis=2)
    for texels, halves in covered(triangles, height, width):
        seam = halves // 2
        offset = corner + texels % width + 1j * (texels // width) + (0.5 + 0.5j) - start[seam]
        share, depth = (offset / along[seam]).real, -(offset / inward[seam]).real
        foot, far_foot = (
            start[seam] + share * along[seam],
            far_start[seam] + share * far_along[seam],
        )
        shown = far_foot + far_inward[seam] * depth * np.abs(far_along[seam] / along[seam])
        yield Crossing(texels, depth, shown, foot + inward[seam], far_foot + far_inward[seam])


def texel_at(points: Any, size: tuple[int, ...]) -> Indices:
    rows, columns = points.imag.clip(0, size[0] - 1), points.real.clip(0, size[1] - 1)
    return rows.astype(np.intp) * size[1] + columns.astype(np.intp)


def joined(labels: Indices, layouts: Sequence[Layout]) -> Atlas:
    """Build an atlas in which each island continues into its neighbours across smooth seams."""
    seams, closest = (
        seams_of(layouts, labels.shape, only_smooth=True),
        nearest(labels != 0, 1).ravel(),
    )
    islands = np.where(closest == NOWHERE, 0, labels.ravel()[closest])
    owners = islands[texel_at(seams[0].mean(axis=0), labels.shape)]
    order = owners.argsort(kind="stable")
    seams, owners = seams[..., order], owners[order]

    def beyond(label: int, corner: tuple[int, int], size: tuple[int, ...], reach: int) -> Indices:
        own = seams[..., slice(*np.searchsorted(owners, [label, label + 1]))]
        sources, depths = np.full(np.prod(size), NOWHERE), np.full(np.prod(size), np.inf)
        for each in cross(own, reach, size, complex(corner[1], corner[0])):
            shown = texel_at(each.shown, labels.shape)
            fits = islands[shown] == islands[texel_at(each.far_inside, labels.shape)]
            fits &= islands[shown] != 0
            np.minimum.at(depths, each.texels[fits], each.depth[fits])
            fits &= each.depth == depths[each.texels]
            sources[each.texels[fits]] = closest[shown[fits]]
        return sources.reshape(size)

    return Atlas(labels, frozenset(owners.tolist()), beyond)


def _seams(layout: Layout, only_smooth: bool) -> Any:
    edges = np.concatenate([np.roll(layout.triangles, shift, axis=1) for shift in range(3)])
    backwards = layout.vertices[edges[:, 0]] > layout.vertices[edges[:, 1]]
    edges[backwards] = edges[backwards][:, [1, 0, 2]]
    edges = edges[np.lexsort(layout.vertices[edges[:, :2]].T)]
    ends, uvs = layout.vertices[edges[:, :2]], layout.uvs[edges]
    is_seam = (ends[1:] == ends[:-1]).all(axis=1)
    is_seam &= (np.abs(np.diff(uvs[:, :2], axis=0)) > 1e-5).any(axis=(1, 2))
    if only_smooth:
        normals = layout.normals[edges[:, 0]]
        is_seam &= (normals[1:] * normals[:-1]).sum(axis=1) > _SMOOTH
    first = np.flatnonzero(is_seam)
    return uvs[[np.r_[first, first + 1], np.r_[first + 1, first]]].swapaxes(1, 2)


def _inward(start: Any, end: Any, apex: Any) -> Any:
    """Return a step of one texel from an edge into its triangle, at right angles to the edge."""
    side = np.where(((apex - start) / (end - start)).imag < 0, -1j, 1j)
    return (end - start) / np.abs(end - start) * side
