"""Each scene's latest estimate of the samples that it needs, and applying one."""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from .. import session

_BASIS = ("subpixels", "quality", "prefilter", "strength", "passes")


@dataclass(frozen=True)
class Estimate:
    samples: int
    summary: str
    basis: object
    """The settings for which the estimate holds."""


class _Estimates(dict[int, Estimate]):
    pass


def remember(scene: Any, samples: int, summary: str) -> None:
    session.per_file(_Estimates)[scene.session_uid] = Estimate(samples, summary, _basis(scene))


def forget(scene: Any) -> None:
    session.per_file(_Estimates).pop(scene.session_uid, None)


def latest(scene: Any) -> Estimate | None:
    found = session.per_file(_Estimates).get(scene.session_uid)
    return found if found and found.basis == _basis(scene) else None


def obstacle() -> str | None:
    """Return why this Blender cannot make an estimate at all, or None."""
    has_denoiser = import_module("_cycles").with_openimagedenoise
    return None if has_denoiser else "This Blender was built without a denoiser to compare with."


def side_effects(scene: Any, samples: int) -> str:
    """Say in a sentence what applying an estimate changes besides the scene's samples."""
    changes = ["ticks Every Render"] * (not scene.quell.enabled)
    if scene.cycles.use_adaptive_sampling:
        changes.append(f"sets the Noise Threshold to {_threshold_for(samples, scene):.3g}")
        changes += ["scales Min Samples"] * bool(scene.cycles.adaptive_min_samples)
    if any(layer.samples for layer in scene.view_layers):
        changes.append("scales the view layers' own samples")
    return f"This also {' and '.join(changes)}." if changes else ""


def sampling_of(scene: Any) -> tuple[int, float, int, list[int]]:
    cycles, layers = scene.cycles, [layer.samples for layer in scene.view_layers]
    return cycles.samples, cycles.adaptive_threshold, cycles.adaptive_min_samples, layers


def set_samples(scene: Any, samples: int, like: Any) -> None:
    """Set the samples, and scale adaptive sampling and the layers' samples from those of `like`."""
    before, _, least, layers = sampling_of(like)
    share, cycles = samples / before, scene.cycles
    if cycles.use_adaptive_sampling:
        cycles.adaptive_threshold = _threshold_for(samples, like)
        cycles.adaptive_min_samples = math.ceil(least * share)
    cycles.samples = samples
    for layer, own in zip(scene.view_layers, layers, strict=True):
        layer.samples = math.ceil(own * share)


def _threshold_for(samples: int, like: Any) -> float:
    before, threshold, *_ = sampling_of(like)
    return (threshold or max(0.001, 1 / before)) / math.sqrt(samples / before)


def _basis(scene: Any) -> object:
    settings = [getattr(scene.quell, name) for name in _BASIS]
    return sampling_of(scene), scene.cycles.use_adaptive_sampling, settings
