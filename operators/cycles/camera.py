"""Moving the picture by a fraction of a pixel, with the shift of the render's own cameras."""

from typing import Any

from .. import main_thread
from . import view


class CameraShift:
    """Shifts every camera, since a marker may switch cameras while Cycles samples the motion."""

    def __init__(self, depsgraph: Any, pixels: tuple[float, float]) -> None:
        self._depsgraph, self._pixels = depsgraph, pixels
        self._written: dict[tuple[int, str], tuple[float, float]] = {}
        """The artist's value and the shifted one, by camera and property."""

    def apply(self) -> None:
        """Apply the shift. Repeat it after each frame change, which resets an animated shift."""
        # Setting a property notifies the window, so it needs the main thread.
        if any(self._pixels):
            main_thread.call(self._apply)

    def undo(self) -> None:
        if any(self._pixels):
            main_thread.call(self._undo)

    def _apply(self) -> None:
        for camera in self._cameras():
            steps = _shift_per_pixel(self._depsgraph.scene_eval, camera)
            for name, step, pixels in zip(("shift_x", "shift_y"), steps, self._pixels, strict=True):
                own = self._own_value(camera, name)
                setattr(camera, name, own + step * pixels)
                self._written[camera.original.session_uid, name] = own, getattr(camera, name)

    def _undo(self) -> None:
        for camera in self._cameras():
            for name in ("shift_x", "shift_y"):
                setattr(camera, name, self._own_value(camera, name))

    def _own_value(self, camera: Any, name: str) -> float:
        value: float = getattr(camera, name)
        own, ours = self._written.get((camera.original.session_uid, name), (value, value))
        return own if value == ours else value

    def _cameras(self) -> list[Any]:
        return [each for each in self._depsgraph.ids if each.id_type == "CAMERA"]


def _shift_per_pixel(scene: Any, camera: Any) -> tuple[float, float]:
    height, width = view.full_size(scene)
    if camera.type not in ("PERSP", "ORTHO"):
        return 1 / width, 1 / height
    across, up = scene.render.pixel_aspect_x, scene.render.pixel_aspect_y
    sides = {"HORIZONTAL": width * across, "VERTICAL": height * up}
    fitted = sides.get(camera.sensor_fit, max(sides.values()))
    return across / fitted, up / fitted
