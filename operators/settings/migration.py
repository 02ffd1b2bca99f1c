"""Brings the scenes of earlier releases up to date, however they come into the open file."""

from typing import Any

import _bpy  # type: ignore[import-not-found]

FORMAT = 3
"""Scenes of formats 1 and 2 store no number."""

# Blender stores only what was set, so without these a new default would change a finished shot.
_DEFAULTS_OF_FORMAT_2 = {"subpixels": 1, "passes": "beauty"}


def stamp(settings: Any) -> None:
    """Mark a scene's settings as up to date. Those of a later release keep their number."""
    if settings.format_version < FORMAT:
        settings.format_version = FORMAT


def migrate(*_: object) -> None:
    for scene in _bpy.data.scenes:  # `bpy.data` is closed while an add-on is being enabled.
        if scene.quell.enabled and not scene.quell.format_version:
            for name, value in _DEFAULTS_OF_FORMAT_2.items():
                if not scene.quell.is_property_set(name):
                    setattr(scene.quell, name, value)
        stamp(scene.quell)


register = migrate

# Only the depsgraph's handlers hear of a library that Blender 4.5 reloads. They also hear of an
# undo to before Quell was enabled. Saving gives a number to the scenes that are new.
_EVENTS = ("load_post", "blend_import_post", "depsgraph_update_pre", "save_pre")
handlers = dict.fromkeys(_EVENTS, migrate)
