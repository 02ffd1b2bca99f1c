"""Redrawing the margin around a bake's islands from the denoised texels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...denoise_core.filter.regions import NOWHERE, Indices, nearest
from .atlas import Layout
from .seams import cross, seams_of, texel_at


def margin_sources(labels: Indices, reach: int, layouts: Sequence[Layout]) -> Indices:
    """Return for each texel the flat index of the island texel that it shows, or `NOWHERE`.

    Beside a seam of the layouts, a texel shows the surface across the seam, as with Blender's
    Adjacent Faces. Elsewhere it shows the nearest island texel, as with Extend.
    """
    closest = nearest(labels != 0, reach).ravel()
    if not layouts:
        return closest.reshape(labels.shape)
    islands = np.where(closest == NOWHERE, 0, labels.ravel()[closest])

    def island_at(points: Any) -> Indices:
        return islands[texel_at(points, labels.shape)]

    sources, depths = closest.copy(), np.where(labels.ravel() == 0, np.inf, -np.inf)
    for each in cross(seams_of(layouts, labels.shape), reach, labels.shape):
        own, far = islands[each.texels], island_at(each.shown)
        # The strip along a seam may run into another island, on either side of the seam.
        fits = (own == island_at(each.inside)) & (far == island_at(each.far_inside))
        fits &= (own != 0) & (far != 0)
        np.minimum.at(depths, each.texels[fits], each.depth[fits])
        fits &= each.depth == depths[each.texels]
        sources[each.texels[fits]] = closest[texel_at(each.shown[fits], labels.shape)]
    return sources.reshape(labels.shape)
