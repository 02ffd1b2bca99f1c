"""Whether Cycles still knows how the camera moves when it traces a frame again.

Each trace reads the camera anew, but only a synchronisation samples its motion for motion blur and
the Vector pass. What a further trace keeps of that depends on Blender's version.
"""

from typing import Any

import bpy

from . import view
from .passes import has_motion_blur

# From this version on, a further trace keeps the camera's motion steps, except the middle one.
_KEEPS_TRANSFORMS = bpy.app.version >= (5, 2)


class CameraMotion:
    """Watches the camera at each of the times that Cycles visits while it synchronises."""

    def __init__(self, engine: Any, depsgraph: Any) -> None:
        scene = depsgraph.scene_eval
        self._camera = engine.camera_override.original
        self._has_views = len(view.view_names(scene)) > 1
        # Cycles puts the frame's own transform in the middle of the shutter.
        self._is_centred = scene.render.motion_blur_position == "CENTER" or not has_motion_blur(
            scene, depsgraph.view_layer_eval
        )
        self._transforms: set[object] = set()
        self._lenses: set[object] = set()

    def note(self, depsgraph: Any) -> None:
        camera = self._camera.evaluated_get(depsgraph)
        self._transforms.add(camera.matrix_world.copy().freeze())
        optics = "lens", "sensor_width", "sensor_height", "sensor_fit", "spot_size"
        self._lenses.add(tuple(getattr(camera.data, name, None) for name in optics))

    @property
    def is_moving(self) -> bool:
        return len(self._transforms) > 1 or len(self._lenses) > 1

    @property
    def would_be_lost(self) -> bool:
        """Whether a further trace would lose the camera's motion unless it synchronises again."""
        if self._has_views:  # Cycles would give the first view the motion of the last.
            return bool(self._transforms)
        keeps_transforms = _KEEPS_TRANSFORMS and self._is_centred
        return len(self._lenses) > 1 or (len(self._transforms) > 1 and not keeps_transforms)
