"""What Blender's windows are doing."""

from typing import Any

import bpy


def is_rendering() -> bool:
    return bpy.app.is_job_running("RENDER")  # type: ignore[func-returns-value, return-value]


def compositor_areas() -> list[tuple[Any, Any]]:
    """Each with its window."""
    return [
        (window, area)
        for manager in bpy.data.window_managers
        for window in manager.windows
        for area in window.screen.areas
        if area.ui_type == "CompositorNodeTree"
    ]


def scene_on_show() -> Any:
    """Like Blender's own compositor, the nodes work only while someone looks at them."""
    still = (window for window, _ in compositor_areas() if not window.screen.is_animation_playing)
    return next((window.scene for window in still), None)
