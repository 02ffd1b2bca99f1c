"""Reprojecting a neighbour's picture onto a frame, and describing how the two differ."""

from dataclasses import dataclass

import numpy as np

from ..backends.protocol import Image
from ..filter.native import blank, fill, halved
from .prepared import Decomposition

FEATURES = 9
# An exposure whose square root changes by more than this factor is not made to match.
_MOST_GAIN = 2
# About so many pixels vote on the exposure.
_VOTES = 10_000
# Noise alone sways the vote by up to this share. A fade so slow evens out in a window.
_SAME_EXPOSURE = 0.01


@dataclass(frozen=True, eq=False)
class Comparison:
    """A neighbour's picture as seen from a frame."""

    warp: Image
    """The warp field from the frame to the neighbour."""
    gain: Image
    """A single factor that matches the neighbour's exposure to the frame's, as in a fade."""
    sqrt_color: Image
    """The neighbour's picture, reprojected and multiplied by the gain."""
    relighting: Image
    """The share by which that would have to grow to have the frame's light, at a quarter size."""
    features: Image
    """The input of a blending network, at half size. `blend.c` lists the features."""


def compare(
    own: Decomposition,
    other: Decomposition,
    motion_features: tuple[Image, Image],
    warp: Image,
    threads: int,
    shared: Image | None = None,
) -> Comparison:
    """Reproject the other picture onto the own one, and work out the network's features.

    `shared` is how the two frames' shared samples differ, if they have them.
    """
    gain = _exposure_gain(own.sqrt_color, other.sqrt_color, warp)
    sqrt_color = fill("reproject", threads, other.sqrt_color, warp, gain, blank(warp))
    ours, theirs = halved(own.sqrt_color, threads), halved(sqrt_color, threads)
    relighting = blank(ours, shrink=2)
    fill("find_relighting", threads, ours, theirs, _faint(ours), relighting, cost=16)
    images = (
        own.sqrt_color,
        own.residual,
        motion_features[0],
        own.noise,
        sqrt_color,
        other.residual,
        motion_features[1],
    )
    evidence = (False, warp) if shared is None else (True, shared)
    features = blank(warp, FEATURES, 2)
    fill("compare", threads, *evidence, *images, relighting, warp, features, cost=4)
    return Comparison(warp, gain, sqrt_color, relighting, features)


def _exposure_gain(own: Image, other: Image, warp: Image) -> Image:
    step = int(np.sqrt(own[..., 0].size / _VOTES)) + 1
    votes = np.s_[::step, ::step]
    theirs = fill(
        "reproject", 1, other, warp[votes], np.ones((1, 1, 4), np.float32), blank(own[votes])
    )
    gain: Image = np.median(_ratio(own[votes], theirs), axis=(0, 1), keepdims=True)
    # It sets in gradually, or rounding could give a frame another picture on another machine.
    share = min(max(float(np.abs(gain - 1).max()) / _SAME_EXPOSURE - 1, 0), 1)
    return (gain - np.float32(1)) * np.float32(share) + np.float32(1)


def _faint(sqrt_color: Image) -> Image:
    """Give a small offset that keeps a ratio of nearly black pixels from magnifying their noise."""
    faint: Image = 0.01 * sqrt_color[::4, ::4, :3].mean(keepdims=True) + np.float32(1e-12)
    return faint


def _ratio(ours: Image, theirs: Image) -> Image:
    faint = _faint(ours)
    ratio: Image = ((ours + faint) / (theirs + faint)).clip(1 / _MOST_GAIN, _MOST_GAIN)
    ratio[..., 3] = 1  # Alpha is no light.
    return ratio
