"""Giving a blended picture the light of its own frame again, where that has surely changed.

A lamp that is keyed up for one frame may change each pixel by less than its noise, so the blend
averages the change away. A large enough area shows it all the same.
"""

import numpy as np

from ..backends.protocol import Image
from ..filter.light import channel_sum
from ..filter.native import blank, fill, halved
from ..filter.regions import Mask, blur
from .accumulate import Accumulation

# A difference counts from so many times its variance. The variance of a frame's own samples is
# overstated, since they are stratified and an area's errors partly cancel. After the shared sample
# has found the change, they have only to mend what it has missed.
# `python -m benchmarks.animation keyed --constant` tries other values.
_THRESHOLD_IN_SHARED, _THRESHOLD_IN_OWN, _THRESHOLD_AFTER_SHARED = 1.5, 0.6, 6.0
# The finest areas are three by three cells, each of four by four pixels.
_FINEST_AREA = 144
# What differs more than this has been left out of the blend, and only lies nearby.
_MOST_CHANGE = 0.5
# Pixels that are darker than this share of the median count for less.
_FAINT = 0.1
# A pixel that differs by more has met something of its own, such as a highlight that moves.
_LOCAL_CONTRAST = 0.1


def relight(
    picture: Image, accumulation: Accumulation, name: str, blended: Image, still: Mask
) -> None:
    """Scale the picture's light in place. `blended` is the mean of the denoised frames."""
    own, threads = accumulation.own, accumulation.own.threads
    decomposition = own.decompositions[name]
    light, own_light = (halved(each, threads) for each in (blended, decomposition.sqrt_color**2))
    # Each pixel counts by its share of change, or a highlight would relight its surroundings.
    brightness = channel_sum((light + own_light)[..., :3])
    brightness += _FAINT * np.median(brightness[::4, ::4]) + np.float32(1e-12)
    contrast = channel_sum(np.abs(own_light - light)[..., :3]) / brightness
    weight = 1 / (brightness * (1 + np.square(contrast / _LOCAL_CONTRAST)))

    def change_of(change: Image, light: Image, variance: Image) -> Image:
        cells = (halved(each * weight, threads) for each in (change, light, variance * weight))
        return _significant_change(*cells, threads=threads)

    # The noise was measured in square roots, and summed over three channels.
    own_variance = 4 / 3 * light * decomposition.noise
    gain, threshold = np.ones_like(halved(light, threads)), np.float32(_THRESHOLD_IN_OWN)
    if name == own.parts.color and (samples := accumulation.shared_samples()):
        difference = samples[0] - samples[1]
        change, sampled, variance = (
            halved(each, threads) for each in (difference, samples[1], difference * difference)
        )
        # Where paths have changed, one sample is noisier than the frame's own and has to give way.
        ours, theirs = (channel_sum(blur(each, 2)[..., :3]) for each in (own_variance, variance))
        trust = ours / (np.maximum(ours, theirs) + np.float32(1e-30))
        gain += change_of(trust * change, sampled, _THRESHOLD_IN_SHARED * trust * variance)
        light *= fill("enlarge", threads, gain, blank(light))
        threshold = threshold + trust**2 * (_THRESHOLD_AFTER_SHARED - _THRESHOLD_IN_OWN)

    share = change_of(own_light - light, light, threshold * own_variance)
    gain *= 1 + share * ~still[::4, ::4]
    fill("scale_light", threads, gain, picture)


def _significant_change(
    change: Image, light: Image, variance: Image, *, threads: int, area: int = _FINEST_AREA
) -> Image:
    """Give the change as a share of the light, in as much detail as stands out from its variance.

    Each area starts from the answer for the larger one around it, and leaves that only if it must.
    """
    share = np.zeros_like(change)
    if max(change.shape[:2]) > 2:
        halves = (halved(each, threads) for each in (change, light, variance))
        coarser = _significant_change(*halves, threads=threads, area=4 * area)
        share = fill("enlarge", threads, coarser, blank(change))
    change, light, variance = (blur(each, 1)[..., :3] for each in (change, light, variance))
    unexplained = change - share[..., :3] * light
    variance_of_mean = variance.sum(2, keepdims=True) / (area * min(change[..., 0].size / 16, 1))
    evidence = np.square(unexplained).sum(2, keepdims=True) + np.float32(1e-37)
    significance = 1 - np.square(np.minimum(variance_of_mean, evidence) / evidence)
    share[..., :3] += (
        significance * unexplained / (light + np.abs(unexplained) / 100 + np.float32(1e-30))
    )
    return share.clip(-_MOST_CHANGE, _MOST_CHANGE)
