"""How many subpixels a layer gets. It depends on the scene alone, so that a farm agrees."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy

from ..cycles import view
from ..cycles.passes import GUIDES, NOISY, backplate_passes
from . import sampling

# `python -m benchmarks.equal_time --scales` shows what each scale gains with these samples.
_FEWEST_SAMPLES = {2: 8, 3: 144, 4: 768}
# With adaptive sampling, a pixel that matters takes about this over the threshold's square.
_ADAPTIVE_SAMPLES = 0.05
# In subpixels times passes. Beyond 2 x 2, it bounds the temporary folder at about 6 GB.
_MOST_WORK = 450_000_000


class Choice(NamedTuple):
    scale: int
    """Subpixels along a pixel's side."""
    reason: str = ""
    """Why it is no more."""


def choose(scene: Any, layer: Any) -> Choice:
    asked = scene.quell.subpixels
    if asked != 1 and (reason := obstacle(scene, asked or 2)):
        return Choice(1, reason)
    return Choice(asked) if asked else _automatic(scene, layer)


def _automatic(scene: Any, layer: Any) -> Choice:
    from cycles.engine import list_render_passes  # type: ignore[import-not-found]

    cycles, samples = scene.cycles, sampling.layer_samples(scene, layer)
    if samples < _FEWEST_SAMPLES[2]:
        return Choice(1, f"Subpixels need {_FEWEST_SAMPLES[2]} samples")
    if backplate_passes(scene, layer):
        return Choice(
            1, "On opaque film, Cycles outlines a shadow catcher differently in subpixels"
        )
    # A time limit leaves the samples open, and temporal denoising holds whole frames of subpixels.
    if cycles.time_limit or scene.quell.temporal:
        return Choice(2)
    if cycles.use_adaptive_sampling:
        samples = min(samples, int(_ADAPTIVE_SAMPLES / sampling.threshold(scene, samples) ** 2))
    passes = {name for name, *_ in list_render_passes(scene, layer)} - {NOISY} | {*GUIDES}
    work = math.prod(view.full_size(scene)) * len(passes) * len(view.view_names(scene))
    fit = (n for n in (4, 3) if samples >= _FEWEST_SAMPLES[n] and n**2 * work <= _MOST_WORK)
    return Choice(next(fit, 2))


def obstacle(scene: Any, scale: int) -> str | None:
    """Why this scene has to be traced in whole pixels."""
    cameras = [scene.camera, *(marker.camera for marker in scene.timeline_markers)]
    if any(each and each.type != "CAMERA" for each in cameras):
        return "Subpixels need a camera, and the scene is seen through another object"
    if scene.cycles.use_sample_subset:
        return "Subpixels cannot share a Sample Subset"
    if sampling.subpixel_filter_width(scene, scale) < sampling.NARROWEST_FILTER:
        return "Subpixels need a pixel filter with a Width of 1 or more"
    if name := next(_users_of_window_coordinates(), None):
        return f'"{name}" uses Window coordinates, which do not follow subpixels'
    return None


def _users_of_window_coordinates() -> Iterator[str]:
    data: Any = bpy.data
    for owner in (*data.worlds, *data.materials, *data.lights, *data.node_groups):
        tree = getattr(owner, "node_tree", owner)
        for node in tree.nodes if tree and owner.users > owner.use_fake_user else ():
            if node.type == "TEX_COORD" and node.outputs["Window"].is_linked:
                yield owner.name
