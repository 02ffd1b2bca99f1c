"""What the shared sample tells: traced in two frames, it differs only where the scene has changed.

This is the temporal gradient of Schied, Peters and Dachsbacher (2018).
"""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

import numpy as np

from ..backends.protocol import Image
from ..filter.light import channel_sum
from ..filter.native import blank, fill, halved
from ..filter.regions import Mask, blur, brightest_near, spread
from .prepared import PreparedFrame

# A surface that moves changes nearly every sample, and light that bounces off one changes few.
_CHANGED_BY_MOTION, _MOTION_RADIUS = 0.3, 2
# One sample may miss a speck, so an area counts as still only this many cells from any change.
_CELL_HALVINGS, _STILL_RADIUS = 3, 2
# A light blinks if its square root differs by this factor, plus a share of the picture's mean.
_BLINK, _FAINT = 1.5, 0.2
# Denoising spreads a small light over so many pixels around it.
_GLOW_RADIUS = 4


def differences(one: PreparedFrame, other: PreparedFrame) -> Image | None:
    """Compare two frames' shared samples, or give None unless both have one.

    The result is at half size, with the channels that `shared_sample.c` lists.
    """
    if one.shared_sample is None or other.shared_sample is None:
        return None
    result = blank(one.shared_sample, shrink=2)
    return fill(
        "compare_shared", one.threads, one.shared_sample, other.shared_sample, result, cost=4
    )


def unmoved(one: PreparedFrame, other: PreparedFrame) -> Mask:
    """Mark the pixels at which both frames surely show the same surface."""
    if (found := differences(one, other)) is None:
        return np.zeros((*one.size, 1), bool)
    return _enlarged(blur(found, _MOTION_RADIUS)[..., 1:2] < _CHANGED_BY_MOTION, 2, one.size)


def still_areas(own: PreparedFrame, others: Collection[PreparedFrame]) -> Mask:
    """Mark the pixels at and around which nothing has changed in any of the frames."""
    still = _unchanged(own, others)
    return still & ~_blinking([own, *others]) if still.any() else still


def _blinking(frames: Sequence[PreparedFrame]) -> Mask:
    """Mark the surroundings of small lights that only some frames have. One sample misses those."""
    colors = (frame.decompositions[frame.parts.color].sqrt_color for frame in frames)
    levels = [channel_sum(each[..., :3]) for each in colors]
    faint = _FAINT * levels[0][::4, ::4].mean()
    # A glint may move by a pixel with the noise, so the brightest pixel nearby counts.
    lowest = reduce(np.minimum, (brightest_near(each, 1) for each in levels))
    return spread(reduce(np.maximum, levels) > _BLINK * lowest + faint, _GLOW_RADIUS)


def _unchanged(own: PreparedFrame, others: Iterable[PreparedFrame]) -> Mask:
    """Mark the areas in which the shared sample is the same in all the frames."""
    size, cells = own.size, []
    for other in others:
        if (found := differences(own, other)) is None:
            return np.zeros((*size, 1), bool)
        for _ in range(_CELL_HALVINGS):
            found = halved(found, own.threads)
        cells.append(found > 0)
    if not any(each[..., 1].any() for each in cells):
        return np.ones((*size, 1), bool)
    _, has_changed, is_varied, _ = np.split(spread(np.any(cells, 0), _STILL_RADIUS), 4, axis=2)
    # A plain sky gives equal samples however it moves, and its faint stars may all be missed.
    return _enlarged(is_varied & ~has_changed, 2 << _CELL_HALVINGS, size)


def _enlarged(mask: Mask, scale: int, size: tuple[int, ...]) -> Mask:
    return mask.repeat(scale, 0).repeat(scale, 1)[: size[0], : size[1]]
