"""Warp fields: where each pixel of a frame lies in its neighbours."""

from collections.abc import Mapping

import numpy as np

from ..backends.protocol import Image
from ..filter.native import blank, fill, floats
from . import flow, shared_sample
from .prepared import PreparedFrame

# How far a surface may lie outside those around the same place in another frame, and
# what share of their range there is allowed besides.
# `python -m benchmarks.animation flies embers interior blurred_walk --constant` tries others.
_SAME_SURFACE = 0.02, 0.15
# Errors of motion add up from frame to frame. Beyond so many frames, what has moved counts for this
# much, or a wider window would give a worse picture.
_NEAR_FRAMES, _FAR_WEIGHT = 2, 0.2


def identity_warp(image: Image) -> Image:
    warp = np.ones_like(blank(image, 3))
    warp[..., 0], warp[..., 1] = np.arange(image.shape[1]), np.arange(len(image))[:, None]
    return warp


def warp_field(
    own: PreparedFrame, end: PreparedFrame, known: Mapping[PreparedFrame, Image]
) -> Image:
    """Find each pixel's x and y in another frame, and how surely its surface is seen there.

    The field continues the last `known` one on that side, so ask for the closest frames first.
    """
    side = [each for each in known if (each.number > own.number) == (end.number > own.number)]
    start, warp = (side[-1], known[side[-1]]) if side else (own, identity_warp(own.motion_features))
    if end.number not in start.motions:
        start.motions[end.number] = _motion(start, end)
    warp = fill("advance", own.threads, start.motions[end.number], warp, blank(warp, 3))
    tolerance = np.array([[_SAME_SURFACE]], np.float32)
    fill("match_surfaces", own.threads, own.surfaces, end.surfaces, tolerance, warp)
    # Only frames of a locked-off camera have the sample. A shaking one never moves alike twice.
    is_locked_off = own.shared_sample is not None and end.shared_sample is not None
    if is_locked_off and own.vectors is not None and end.vectors is not None:
        fill("match_vectors", own.threads, own.vectors, end.vectors, warp)
    if len(side) >= _NEAR_FRAMES:
        has_moved = (warp[..., :2] != identity_warp(warp)[..., :2]).any(axis=2)
        warp[..., 2] *= np.where(has_moved, _FAR_WEIGHT, 1)
    return warp


def _motion(start: PreparedFrame, end: PreparedFrame) -> Image:
    """Take the motion from the Vector pass, and estimate it where that pass is empty.

    Cycles leaves it empty for the sky and under motion blur.
    """
    frames = start.number - end.number
    if start.vectors is None or abs(frames) > 1:
        motion = np.full_like(blank(start.motion_features, 2), np.nan)
    else:
        # Blender's X and Y point to the previous frame, and Z and W away from the next.
        vectors = start.vectors[..., :2] if frames > 0 else start.vectors[..., 2:]
        motion = fill("read_vectors", start.threads, frames, floats(vectors), blank(vectors, 2))
    np.copyto(motion, 0, where=np.isnan(motion) & shared_sample.unmoved(start, end))
    if (unknown := np.isnan(motion)).any():
        np.copyto(
            motion,
            flow.estimate(start.motion_features, end.motion_features, start.threads),
            where=unknown,
        )
    return motion
