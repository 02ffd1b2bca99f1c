"""Filling the slots as the artist edits, on a thread and without tracing a ray.

For a file that has no node, nothing heavy is ever imported.
"""

import traceback
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import bpy

from ...denoise_core.errors import Cancelled
from .. import session
from ..background import BackgroundTask
from . import group

if TYPE_CHECKING:
    from .batch import Batch
    from .cache import NodeCache

BUSY_TICK, IDLE_TICK = 0.04, 0.5
"""The seconds between checks for edits, with and without Quell nodes in the file."""


def node_cache() -> "NodeCache":
    from .cache import NodeCache

    return session.per_file(NodeCache)


class EditorUpdates:
    def __init__(self) -> None:
        self.edited = True
        self.running: tuple[Batch, BackgroundTask] | None = None
        self.hidden: list[Any] = []
        """Slots that are hidden only while the file is being saved."""

    def advance(self, scene: Any) -> None:
        """Collect a finished denoise, cancel one that an edit has made stale, and start the next.

        `scene` is None while no compositor is on show.
        """
        edited = bool(scene) and self.edited
        if not (edited or self.running):
            return
        self.edited, cache = self.edited and not scene, node_cache()
        if self.running and not self.running[1].done:
            batch, task = self.running
            _show_status(f"Quell Denoise node: {task.fraction:.0%}")
            if edited:
                cache.sync(scene, preview=True)
                if not batch.tasks.items() & cache.wanted.items():
                    task.cancel()
            return
        if self.running:
            (batch, task), self.running = self.running, None
            _show_status(None)
            with suppress(Cancelled):
                task.result()
                cache.finish(batch)
        if scene and (new := cache.next_batch(scene)):
            self.running = new, BackgroundTask(lambda monitor: new.run(monitor.progress))
        else:
            session.release()

    def stop(self) -> None:
        """Cancel the running denoise without waiting, since it writes only into its own folder."""
        if self.running:
            (_, task), self.running = self.running, None
            task.cancel()
            _show_status(None)

    close = stop


def note_edit(*_: Any) -> None:
    session.per_file(EditorUpdates).edited = True


def _tick() -> float:
    try:
        if not group.all_groups():
            return IDLE_TICK
        session.per_file(EditorUpdates).advance(None if _is_rendering() else _scene_on_show())
    except Exception:  # Blender never calls a timer again once it has raised an exception.
        traceback.print_exc()
    return BUSY_TICK


def _is_rendering() -> bool:
    return bpy.app.is_job_running("RENDER")  # type: ignore[func-returns-value, return-value]


def _compositors() -> list[tuple[Any, Any]]:
    """List the open compositor editors, as pairs of window and area."""
    windows = (window for manager in bpy.data.window_managers for window in manager.windows)
    areas = ((window, area) for window in windows for area in window.screen.areas)
    return [(window, area) for window, area in areas if area.ui_type == "CompositorNodeTree"]


def _scene_on_show() -> Any:
    """Return the scene of a window that shows a compositor and is not playing, or None.

    Like Blender's own compositor, the nodes work only while someone looks at them.
    """
    still = (window for window, _ in _compositors() if not window.screen.is_animation_playing)
    return next((window.scene for window in still), None)


def _show_status(text: str | None) -> None:
    for _, area in _compositors():
        area.header_text_set(text)


def _hide_slots(*_: Any) -> None:
    """Empty the slots or leave them out of a save, so that the file refers to no temporary file."""
    shown = [slot for slot in group.all_slots() if slot.is_editable and slot.source == "FILE"]
    session.per_file(EditorUpdates).hidden = shown
    for slot in shown:
        if _is_rendering():  # The render's compositor may be about to read the slot.
            slot.is_runtime_data = True
        else:
            group.blank(slot)


def _show_slots(*_: Any) -> None:
    while hidden := session.per_file(EditorUpdates).hidden:
        from . import slots

        hidden[-1].is_runtime_data = False
        slots.attach(hidden.pop())


_EDITS = ("render_complete", "render_cancel", "depsgraph_update_post", "frame_change_post")
handlers = {
    **dict.fromkeys((*_EDITS, "undo_post", "redo_post"), note_edit),
    "save_pre": _hide_slots,
    "save_post": _show_slots,
    "save_post_fail": _show_slots,
}


def register() -> None:
    bpy.app.timers.register(_tick, persistent=True)


def unregister() -> None:
    bpy.app.timers.unregister(_tick)
    _hide_slots()
