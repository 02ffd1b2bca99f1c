"""Brings the scenes of earlier releases up to date, however they come into the open file."""

from typing import Any

import _bpy  # type: ignore[import-not-found]

FORMAT = 3
"""The current format of a scene's settings. Scenes of formats 1 and 2 store no number."""

# Blender stores only what was set, so without these a new default would change a finished shot.
_DEFAULTS_OF_FORMAT_2 = {"subpixels": 1, "passes": "beauty"}


def stamp(settings: Any) -> None:
    """Mark a scene's settings as up to date. Those of a later release keep their number."""
    if settings.format_version < FORMAT:
        settings.format_version = FORMAT


def migrate(*_: object) -> None:
    for scene in _bpy.data.scenes:  # `bpy.data` is hidden while an add-on registers.
        if scene.quell.enabled and not scene.quell.format_version:
            for name, value in _DEFAULTS_OF_FORMAT_2.items():
                if not scene.quell.is_property_set(name):
                    setattr(scene.quell, name, value)
        stamp(scene.quell)


register = migrate

# Only depsgraph handlers run when Blender 4.5 reloads a library. They also run after an undo to
# before Quell was enabled. `save_pre` gives new scenes their format number.
_EVENTS = ("load_post", "blend_import_post", "depsgraph_update_pre", "save_pre")
handlers = dict.fromkeys(_EVENTS, migrate)
