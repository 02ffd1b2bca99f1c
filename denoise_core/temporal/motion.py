"""Warp fields: where each pixel of a frame lies in its neighbours."""

from collections.abc import Sequence

import numpy as np

from ..backends.protocol import Image
from ..filter.native import blank, fill, floats
from . import flow
from .prepared import PreparedFrame

# How far a surface may lie outside those around the same place in another frame, and
# what share of their range there is allowed besides.
# `python -m benchmarks.animation flies embers interior blurred_walk --constant` tries others.
_SAME_SURFACE = 0.015, 0.15


def identity_warp(image: Image) -> Image:
    warp = np.ones_like(blank(image, 3))
    warp[..., 0], warp[..., 1] = np.arange(image.shape[1]), np.arange(len(image))[:, None]
    return warp


def warp_fields(own: PreparedFrame, others: Sequence[PreparedFrame]) -> dict[PreparedFrame, Image]:
    """Each pixel's x and y in each of the others, and how surely its surface is seen there.

    The others come the closest first.
    """
    found, tolerance = {}, np.array([[_SAME_SURFACE]], np.float32)
    for side in (-1, 1):
        chain = [other for other in others if np.sign(other.number - own.number) == side]
        warp = identity_warp(own.sketch)
        for start, end in zip([own, *chain], chain, strict=False):
            if end.number not in start.motions:
                start.motions[end.number] = _motion(start, end)
            motion = start.motions[end.number]
            warp = fill("advance", own.threads, motion, warp, blank(warp, 3))
            found[end] = fill(
                "match_surfaces", own.threads, own.surfaces, end.surfaces, tolerance, warp
            )
    return found


def _motion(start: PreparedFrame, end: PreparedFrame) -> Image:
    """The vectors where they tell of motion. They are empty for the sky, and under motion blur."""
    frames = start.number - end.number
    if start.vectors is None or abs(frames) > 1:
        return flow.estimate(start.sketch, end.sketch, start.threads)
    # Blender's X and Y point to the previous frame, and Z and W away from the next.
    vectors = start.vectors[..., :2] if frames > 0 else start.vectors[..., 2:]
    motion = fill("read_vectors", start.threads, frames, floats(vectors), blank(vectors, 2))
    if (unknown := np.isnan(motion)).any():
        np.copyto(motion, flow.estimate(start.sketch, end.sketch, start.threads), where=unknown)
    return motion
