"""How many subpixels a layer gets. It depends on the scene alone, so that a farm agrees."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy

from ..cycles import view
from ..cycles.contents import animated_paths, first_in_render
from ..cycles.passes import GUIDES, NOISY, layer_samples, shadow_catcher
from . import sampling

# The fewest samples for each scale. `python -m benchmarks.equal_time --scales` shows the gains.
_FEWEST_SAMPLES = {2: 8, 3: 72, 4: 768}
# A graphics card traces so fast that the processor's work on subpixels pays only from more samples.
_FEWEST_SAMPLES_ON_A_CARD = {2: 32, 3: 144, 4: 768}
# With adaptive sampling, a noisy pixel takes about this many samples over the threshold squared.
_ADAPTIVE_SAMPLES = 0.05
# The most subpixels times passes for a scale beyond 2 x 2. It bounds the temporary folder at about
# 6 GB, or 8 with the passes that Quell adds.
_MOST_WORK = 450_000_000


class Choice(NamedTuple):
    scale: int
    """Subpixels along a pixel's side."""
    reason: str = ""
    """Why there are no subpixels, unless the artist has turned them off."""


def choose(scene: Any, layer: Any) -> Choice:
    asked = scene.quell.subpixels
    if asked != 1 and (reason := obstacle(scene, layer, asked or 2)):
        return Choice(1, reason)
    return Choice(asked) if asked else _automatic(scene, layer)


def _automatic(scene: Any, layer: Any) -> Choice:
    from cycles.engine import list_render_passes  # type: ignore[import-not-found]

    cycles, samples = scene.cycles, layer_samples(scene, layer)
    # Neighbours with other subpixels could not be blended, so keyed samples must not decide.
    is_keyed = scene.quell.temporal and "cycles.samples" in animated_paths(scene)
    # Nor must the device, which a farm's script may set on each machine.
    on_a_card = cycles.device == "GPU" and not scene.quell.temporal
    fewest = _FEWEST_SAMPLES_ON_A_CARD if on_a_card else _FEWEST_SAMPLES
    if samples < fewest[2] and not is_keyed:
        return Choice(1, f"Subpixels need {fewest[2]} samples" + " on a graphics card" * on_a_card)
    # Stay at 2 x 2: under a time limit the samples are unknown, and temporal denoising holds
    # several whole frames of subpixels.
    if cycles.time_limit or scene.quell.temporal:
        return Choice(2)
    if cycles.use_adaptive_sampling:
        samples = min(samples, int(_ADAPTIVE_SAMPLES / sampling.threshold(scene, samples) ** 2))
    passes = {name for name, *_ in list_render_passes(scene, layer)} - {NOISY} | {*GUIDES}
    work = math.prod(view.full_size(scene)) * len(passes) * len(view.view_names(scene))
    fit = (n for n in (4, 3) if samples >= fewest[n] and n**2 * work <= _MOST_WORK)
    return Choice(next(fit, 2))


def obstacle(scene: Any, layer: Any, scale: int) -> str | None:
    """Return why this layer cannot have subpixels, or None if it can."""
    cameras = [scene.camera, *(marker.camera for marker in scene.timeline_markers)]
    if any(each and each.type != "CAMERA" for each in cameras):
        return "Subpixels need a camera, and the scene is seen through another object"
    if scene.cycles.use_sample_subset:
        return "Subpixels cannot share a Sample Subset"
    if getattr(scene.cycles, "use_pixel_jitter", False):
        return "Pixel Jitter puts all of a pixel's samples in one place"
    # Cycles' Box is always a whole pixel wide, and its other filters reach into the next pixel.
    if scene.cycles.pixel_filter_type == "BOX":
        return "Subpixels would soften the edges that the Box filter keeps exact"
    if sampling.subpixel_filter_width(scene, scale) < sampling.NARROWEST_FILTER:
        return "Subpixels need a pixel filter with a Width of 1 or more"
    # The shadow is a ratio of two sums of samples, which comes out darker from fewer samples.
    if catcher := shadow_catcher(scene, layer):
        return f'Subpixels would darken the shadows on the shadow catcher "{catcher.name}"'
    if owner := first_in_render(_users_of_window_coordinates(), scene, layer):
        return f'"{owner.name}" uses Window coordinates, which do not follow subpixels'
    return None


def _users_of_window_coordinates() -> Iterator[Any]:
    data: Any = bpy.data
    for owner in (*data.worlds, *data.materials, *data.lights, *data.node_groups):
        tree = getattr(owner, "node_tree", owner)
        nodes = (node for node in tree.nodes if node.type == "TEX_COORD") if tree else ()
        if any(node.outputs["Window"].is_linked for node in nodes):
            yield owner
