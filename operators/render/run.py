"""What lasts from the start of a render, still or animation, to its end."""

import threading
from typing import TYPE_CHECKING, Any

import bpy
from bpy.app.handlers import persistent

if TYPE_CHECKING:
    from .shot import Shot


class Run:
    def __init__(self) -> None:
        self.thread: int | None = None
        """The thread that is rendering a frame; None between frames."""
        self.shots: dict[str, Shot] = {}
        """By view layer."""
        self.borrows_persistence = False
        """Persistent data is on for Quell's sake, not the artist's."""
        self.warned: set[str] = set()


_runs: dict[int, Run] = {}
"""By scene. There are several while one render is nested in another."""

_started = 0

last_frames: dict[int, int] = {}
"""By scene: the frame that it rendered last."""


def of(scene: Any) -> Run | None:
    """None for a scene that is rendered only because another scene's compositor reads it."""
    return _runs.get(scene.session_uid)


def render_result() -> Any:
    """The image, whatever it has been renamed to, or None."""
    return next((each for each in bpy.data.images if each.type == "RENDER_RESULT"), None)


def identity(scene: Any) -> object:
    """Differs once the Render Result may show something else."""
    image = render_result()
    return scene.session_uid, _started, image and image.render_slots.active_index


def is_rendering() -> bool:
    return any(run.thread for run in list(_runs.values()))


def serves_another(scene: Any) -> bool:
    """Whether the scene is rendered for another scene's compositor or sequencer."""
    return any(run.thread and run is not of(scene) for run in list(_runs.values()))


def is_render_thread() -> bool:
    return any(run.thread == threading.get_ident() for run in list(_runs.values()))


@persistent  # type: ignore[untyped-decorator]
def _begin(scene: Any, *_: Any) -> None:
    global _started
    _started += 1
    _end(scene)  # Blender does not announce the end of an animation that it could not start.
    run = _runs[scene.session_uid] = Run()
    if scene.render.engine == "CYCLES" and scene.quell.enabled and scene.quell.temporal:
        # Without it Blender frees the depsgraph after the first of the frames that a shot traces.
        run.borrows_persistence = not scene.render.use_persistent_data
        if run.borrows_persistence:
            scene.render.use_persistent_data = True


@persistent  # type: ignore[untyped-decorator]
def _begin_frame(scene: Any, *_: Any) -> None:
    if run := of(scene):
        run.thread = threading.get_ident()
        last_frames[scene.session_uid] = scene.frame_current
        # The render has its own copy by now, and the artist may save the file while it runs.
        if run.borrows_persistence and scene.render.use_persistent_data:
            scene.render.use_persistent_data = False


@persistent  # type: ignore[untyped-decorator]
def _end_frame(scene: Any, *_: Any) -> None:
    if run := of(scene):
        run.thread = None


@persistent  # type: ignore[untyped-decorator]
def _end(scene: Any, *_: Any) -> None:
    if run := _runs.pop(scene.session_uid, None):
        for shot in run.shots.values():
            shot.close()
        if run.borrows_persistence:
            scene.render.use_persistent_data = False  # Assigning it frees what Cycles has kept.


HANDLERS = {
    "render_init": _begin,
    "render_pre": _begin_frame,
    "render_post": _end_frame,
    "render_complete": _end,
    "render_cancel": _end,
}


def register() -> None:
    for event, handler in HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    for scene in bpy.data.scenes:
        _end(scene)
    _runs.clear()
