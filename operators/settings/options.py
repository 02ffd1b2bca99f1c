"""From Blender's settings to `Options`."""

import os
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Scene

from ...denoise_core.options import OPTIONS, Options
from .scene import LABELS, is_wanted

ADDON = __package__.rpartition(".operators")[0]
IN_PREFERENCES = ("backend", "device", "threads", "max_memory")


def preferences() -> Any:
    """Return the add-on's preferences, or None if a script has enabled it without any."""
    addon = bpy.context.preferences.addons.get(ADDON)  # type: ignore[union-attr]
    return addon.preferences if addon else None


def _preferred() -> dict[str, Any]:
    """Return the options that the preferences set and the environment does not.

    A value of 0 counts as unset, except for `device`.
    """
    stored = preferences()
    return {
        name: getattr(stored, name)
        for name in (IN_PREFERENCES if stored else ())
        if (stored.is_property_set(name) if name == "device" else getattr(stored, name))
        and not os.environ.get(OPTIONS[name].variable)
    }


def options_for(scene: Scene | None = None, /, **given: Any) -> Options:
    """Return the given options, with the machine's from the preferences and the environment."""
    chosen = Options.of(**_preferred() | given)
    render = (scene or bpy.context.scene).render  # type: ignore[union-attr]
    # Keep within Performance > Threads, which also reflects Blender's `-t` argument.
    if render.threads_mode == "FIXED" and render.threads < chosen.thread_count:
        return replace(chosen, threads=render.threads)
    return chosen


def scene_settings(scene: Any) -> dict[str, Any]:
    """Return the scene's settings as keyword arguments for `Options`."""
    settings = {name: getattr(scene.quell, name) for name in LABELS}
    return settings | {"passes": settings["passes"].strip() or "beauty"}


def scene_options(scene: Any) -> Options:
    return options_for(scene, **scene_settings(scene))


def layer_passes(scene: Any) -> dict[str, Any]:
    """Return each view layer's value of the `passes` option, or None if it is not denoised."""
    parse, usual = OPTIONS["passes"].parse, scene_settings(scene)["passes"]
    return {
        layer.name: parse(layer.quell.passes.strip() or usual) if is_wanted(layer) else None
        for layer in scene.view_layers
    }
