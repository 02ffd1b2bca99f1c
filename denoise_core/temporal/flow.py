"""Estimating motion from the pictures, from coarse to fine. `flow.c` has one level."""

import numpy as np

from ..backends.protocol import Image
from ..filter.native import blank, fill, halved
from ..filter.regions import blur

# The shortest side of the coarsest level, in pixels.
_COARSEST = 10
# How far to search at the coarsest level, and at those between it and the two finest.
_FIRST_REACH, _REACH = 3, 1
# The distance between patches. The finest level only refines, and is most of the work.
_STRIDE, _FINEST_STRIDE = 4, 6
# Among so many patches around, following noise leaves more than this share of the mismatch or,
# on a bare wall, takes away less than this much.
# `python -m tools.training.temporal.flow` tries other values.
_AROUND, _LEFT_BY_NOISE, _BLOTCHES = 4, 0.65, 1e-3


def estimate(start: Image, end: Image, threads: int) -> Image:
    """Find how far (x, y) each pixel moves between the `motion_features` of two frames."""
    levels = [(start, end)]
    while min(levels[-1][0].shape[:2]) >= 2 * _COARSEST:
        levels.append((halved(levels[-1][0], threads), halved(levels[-1][1], threads)))
    motion = np.zeros((1, 1, 2), np.float32)
    for level, pair in reversed(list(enumerate(levels))):
        stride = _STRIDE if level else _FINEST_STRIDE
        reach = _FIRST_REACH if level == len(levels) - 1 else _REACH if level > 1 else 0
        rows, columns = ((side - 1) // stride + 2 for side in pair[0].shape[:2])
        patches = np.empty((rows, columns, 4), np.float32)
        fill("match_patches", threads, stride, reach, *pair, motion, patches, cost=64)
        _hold_still(patches)
        motion = fill("spread_motion", threads, stride, *pair, patches, blank(pair[0], 2))
    return motion


def _hold_still(patches: Image) -> None:
    """Zero the motion of patches where it explains too little.

    Some motion always fits the blotches that denoising leaves, and would make a still set swim.
    """
    moved, still = np.moveaxis(patches[..., 2:], 2, 0)
    patches[blur(moved - _LEFT_BY_NOISE * still, _AROUND) >= -_BLOTCHES, :2] = 0
