"""Sharing a pixel's samples among its subpixels, so that the rays stay as many."""

import math
from typing import Any

from ...denoise_core.filter import filter_width as widths
from ..cycles.tracer import Settings

_DEVIATIONS = {"BLACKMAN_HARRIS": widths.BLACKMAN_HARRIS, "GAUSSIAN": widths.GAUSSIAN}
_NARROWEST_FILTER = 0.01
# Cycles asks whether a pixel is done only at every so many samples.
_ADAPTIVE_STEP = 16
# Far enough apart that no artist's seed for another frame meets one of these.
_SEED_STEP = 1_000_003


def layer_samples(scene: Any, layer: Any) -> int:
    """For a pixel, as Cycles reads the settings."""
    use, samples = scene.cycles.use_layer_samples, scene.cycles.samples
    if use == "IGNORE" or not layer.samples:
        return int(samples)
    return int(min(layer.samples, samples) if use == "BOUNDED" else layer.samples)


def subpixel_samples(samples: int, count: int) -> int:
    return max(math.floor(samples / count**2 + 0.5), 1)


def traced_samples(scene: Any, layer: Any) -> int:
    """For a pixel, after rounding."""
    count: int = scene.quell.subpixels
    return subpixel_samples(layer_samples(scene, layer), count) * count**2


def filter_width(scene: Any) -> float:
    """That of a Blackman-Harris filter which is as soft as the scene's."""
    kind, width = scene.cycles.pixel_filter_type, scene.cycles.filter_width
    deviation = widths.BOX if kind == "BOX" else _DEVIATIONS[kind] * width
    return float(min(deviation / widths.BLACKMAN_HARRIS, 10))


def obstacle(scene: Any) -> str | None:
    """Why this scene has to be traced in whole pixels."""
    cameras = [scene.camera, *(marker.camera for marker in scene.timeline_markers)]
    if any(each and each.type != "CAMERA" for each in cameras):
        return "The scene is seen through an object that is no camera. Use a camera"
    if scene.cycles.use_sample_subset:
        return "Subpixels cannot share a Sample Subset. Turn it off"
    if _subpixel_filter_width(scene) < _NARROWEST_FILTER:
        return "The pixel filter is narrower than a pixel. Set its Width to 1 or more"
    return None


def trace_settings(scene: Any, layer: Any, index: int) -> Settings:
    """Cycles' settings for one subpixel of every pixel."""
    cycles, count = scene.cycles, scene.quell.subpixels
    samples = layer_samples(scene, layer)
    # What Cycles makes of zeros.
    threshold = cycles.adaptive_threshold or max(0.001, 1 / samples)
    least = cycles.adaptive_min_samples or math.ceil(16 / threshold**0.3)
    first_check = (least // _ADAPTIVE_STEP + 1) * _ADAPTIVE_STEP
    return {
        "samples": subpixel_samples(samples, count),
        "use_layer_samples": "IGNORE",
        "seed": (cycles.seed + _SEED_STEP * (index + 1)) % 2**31,
        "time_limit": cycles.time_limit / count**2,
        # Noise grows with the root of what the samples shrink by.
        "adaptive_threshold": threshold * count,
        "adaptive_min_samples": max(first_check // count**2 - _ADAPTIVE_STEP // 2, 1),
        "pixel_filter_type": "BLACKMAN_HARRIS",
        "filter_width": _subpixel_filter_width(scene),
    }


def _subpixel_filter_width(scene: Any) -> float:
    deviation = filter_width(scene) * widths.BLACKMAN_HARRIS
    own = widths.subpixel_deviation(scene.quell.subpixels, deviation)
    return own / widths.BLACKMAN_HARRIS
