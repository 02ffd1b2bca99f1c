"""Dividing one sample sequence among subpixels and frames, so that no extra rays are traced."""

import math
from typing import Any

from ...denoise_core.filter import filter_width as widths
from ..cycles.contents import animated_paths
from ..cycles.passes import layer_samples
from ..cycles.tracer import Settings

_DEVIATIONS = {"BLACKMAN_HARRIS": widths.BLACKMAN_HARRIS, "GAUSSIAN": widths.GAUSSIAN}
NARROWEST_FILTER, _DEFAULT_FILTER = 0.01, 1.5
_MOST_SAMPLES = 2**24
# Adaptive sampling checks whether a pixel is done only once in this many samples.
_ADAPTIVE_STEP = 16
# A subpixel that stopped at the first check would often miss rare light, and come out dark.
_EARLIEST_CHECK = 2 * _ADAPTIVE_STEP
_BLOCK = 128
SHARED_SAMPLE: Settings = {
    "samples": 2,
    "use_layer_samples": "IGNORE",
    "use_sample_subset": True,
    "sample_offset": 1,  # The first sample lies at the pixel's centre.
    "sample_subset_length": 1,
}
"""What makes a frame's settings those of the one sample that all frames share, whatever is keyed.

The seed and the filter stay the frame's, since Cycles reads those only when it synchronises.
"""


def threshold(scene: Any, samples: int) -> float:
    """Return adaptive sampling's noise threshold, or Cycles' automatic one if it is 0."""
    return float(scene.cycles.adaptive_threshold or max(0.001, 1 / samples))


def traced_samples(samples: int, scale: int) -> int:
    """Return the samples per pixel, rounded so that each subpixel gets the same number."""
    return max(math.floor(samples / scale**2 + 0.5), 1) * scale**2


def filter_width(scene: Any) -> float:
    """Return the width of a Blackman-Harris filter that is as soft as the scene's pixel filter."""
    kind, width = scene.cycles.pixel_filter_type, scene.cycles.filter_width
    deviation = widths.BOX if kind == "BOX" else _DEVIATIONS[kind] * width
    return float(min(deviation / widths.BLACKMAN_HARRIS, 10))


def filter_down_width(scene: Any) -> float:
    """Return the width of the pixel filter that filtering the subpixels down should match.

    Passes that stay noisy get little of that filtering. So whatever the scene's filter has beyond
    Cycles' default goes into the traces, or those passes would be visibly too sharp.
    """
    return min(round(filter_width(scene), 6), _DEFAULT_FILTER)


def subpixel_filter_width(scene: Any, scale: int) -> float:
    """Return the filter width for the traces, which adds the softness that filtering down lacks."""
    unit = widths.BLACKMAN_HARRIS
    supplied = widths.variance_to_supply(scale, filter_down_width(scene) * unit) / unit**2
    return math.sqrt(max(filter_width(scene) ** 2 - supplied, 0))


def trace_settings(scene: Any, layer: Any, scale: int, index: int) -> Settings:
    """Return Cycles' settings for tracing one subpixel, with its share of the pixel's samples."""
    cycles, asked = scene.cycles, layer_samples(scene, layer)
    length, noise = traced_samples(asked, scale) // scale**2, threshold(scene, asked)
    stride = _stride(scene, length)
    least = cycles.adaptive_min_samples or math.ceil(16 / noise**0.3)
    first_check = (least // _ADAPTIVE_STEP + 1) * _ADAPTIVE_STEP
    return {
        "samples": stride * scale**2,
        "use_layer_samples": "IGNORE",
        "use_sample_subset": True,
        "sample_offset": index * stride,
        "sample_subset_length": length,
        "time_limit": cycles.time_limit / scale**2,
        # A subpixel's noise is `scale` times a pixel's, and for a sample subset Cycles scales the
        # threshold down as well. This makes up for both.
        "adaptive_threshold": noise * scale**2 * math.sqrt(stride / length),
        "adaptive_min_samples": max(first_check // scale**2, _EARLIEST_CHECK) - _ADAPTIVE_STEP // 2,
        "pixel_filter_type": "BLACKMAN_HARRIS",
        "filter_width": subpixel_filter_width(scene, scale),
    }


def _stride(scene: Any, length: int) -> int:
    """Return the number of samples from the start of one subset to that of the next.

    Samples are evenly spread within aligned blocks. Adaptive sampling may take only the start of a
    subset, so then each subset starts on a block.
    """
    is_cut_short = scene.cycles.use_adaptive_sampling and length > _EARLIEST_CHECK
    return math.ceil(length / _BLOCK) * _BLOCK if is_cut_short else length


def settings_for_frame(
    scene: Any, layer: Any, radius: int, frame: int, share: Settings
) -> Settings:
    """Return settings that take this frame's part of one sample sequence for a temporal window.

    `share` holds a subpixel's settings, and is empty for whole pixels. Every window then has the
    same samples, so whatever stands still comes out the same in each frame.
    """
    if not radius:
        return share
    asked, period = layer_samples(scene, layer), 2 * radius + 1
    stride = _stride(scene, asked)
    own: dict[str, Any] = {
        "samples": stride,
        "use_layer_samples": "IGNORE",
        "use_sample_subset": True,
        "sample_offset": 0,
        "sample_subset_length": asked,
        "adaptive_threshold": threshold(scene, asked) * math.sqrt(stride / asked),
        **share,
    }
    if scene.cycles.use_sample_subset or own["samples"] * period > _MOST_SAMPLES:
        return {**share, "use_animated_seed": True}
    original = scene.original  # The evaluated scene misses a seed that a handler has set.
    return own | {
        "samples": own["samples"] * period,
        "sample_offset": own["sample_offset"] + frame % period * own["samples"],
        "adaptive_threshold": own["adaptive_threshold"] * math.sqrt(period),
        "use_animated_seed": False,
        "seed": 0 if "cycles.seed" in animated_paths(original) else original.cycles.seed,
    }
