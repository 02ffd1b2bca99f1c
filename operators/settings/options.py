"""From Blender's settings to `Options`."""

from dataclasses import replace
from typing import Any

import bpy

from ...denoise_core.options import OPTIONS, Options
from .preferences import machine_options
from .scene import LABELS, is_wanted


def options_for(scene: Any = None, /, **given: Any) -> Options:
    """The given options, with the machine options from the preferences and the environment."""
    scene = scene or bpy.context.scene
    chosen, render = Options.of(**machine_options() | given), scene.render
    # Performance > Threads also shows Blender's `-t`.
    if render.threads_mode == "FIXED" and render.threads < chosen.thread_count:
        return replace(chosen, threads=render.threads)
    return chosen


def scene_settings(scene: Any) -> dict[str, Any]:
    """As keywords for `Options`."""
    settings = {name: getattr(scene.quell, name) for name in LABELS}
    return settings | {"passes": settings["passes"].strip() or "beauty"}


def scene_options(scene: Any) -> Options:
    return options_for(scene, **scene_settings(scene))


def layer_passes(scene: Any) -> dict[str, Any]:
    """For each view layer, its value of the `passes` option; None if it is to be left alone."""
    parse, usual = OPTIONS["passes"].parse, scene_settings(scene)["passes"]
    return {
        layer.name: parse(layer.quell.passes.strip() or usual) if is_wanted(layer) else None
        for layer in scene.view_layers
    }
