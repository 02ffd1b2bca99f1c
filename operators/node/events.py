"""When the nodes are served. For a file that has none, nothing heavy is ever imported."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.app.handlers import persistent

from ..engine import Method, wrapped
from . import editions, group, main_thread, window

BUSY_TICK, IDLE_TICK = 0.04, 0.5
"""Seconds between the window's looks at what has changed, with and without nodes in the file."""


@dataclass
class _State:
    compositing: str = ""
    """The scene whose compositor runs after the tracing, if its nodes are to be served."""
    traced: set[str] = field(default_factory=set)
    """The scenes that have been traced for this frame."""
    edited: bool = True
    in_use: bool = False
    hidden: list[Any] = field(default_factory=list)
    """Slots that are empty only while the file is being saved."""


_state = _State()
_undo = ExitStack()


def _prepare_render(scene: Any, *_: Any) -> None:
    """Blender copies the node tree next, so the slots have to be in place."""
    if _has_nodes() and scene.render.use_compositing:
        from . import during_render

        during_render.prepare(scene)


def _begin_frame(scene: Any, *_: Any) -> None:
    editions.renew_frame()
    _state.traced.clear()
    _state.compositing = ""
    if _has_nodes() and scene.render.use_compositing:
        from . import during_render

        if during_render.before_tracing(scene):
            _state.compositing = scene.name


def _note_scene(method: Method, engine: Any, data: Any, depsgraph: Any) -> None:
    engine.quell_scene = depsgraph.scene.name
    method(engine, data, depsgraph)


def _finish_tracing(method: Method, engine: Any) -> None:
    method(engine)
    name = getattr(engine, "quell_scene", "")
    if engine.is_preview or engine.get_result() is None or name not in bpy.data.scenes:
        return
    traced = bpy.data.scenes[name]
    editions.note_render(traced, engine.get_result().layers.keys())
    _state.traced.add(name)
    if _state.compositing and not engine.test_break():
        from . import during_render

        scene = bpy.data.scenes[_state.compositing]
        during_render.after_tracing(scene, _state.traced, traced, engine)


def note_edit(*_: Any) -> None:
    _state.edited = True


def _tick() -> float:
    main_thread.answer()
    if not _has_nodes():
        return IDLE_TICK
    from . import after_edit

    scene = None if window.is_rendering() else window.scene_on_show()
    if after_edit.is_busy() or (scene and _state.edited):
        edited, _state.edited = _state.edited, False
        after_edit.advance(scene, edited=edited)
    return BUSY_TICK


def _hide_slots(*_: Any) -> None:
    """A saved file holds empty slots, and so refers to no temporary file."""
    if not window.is_rendering():
        every = group.all_slots()
        _state.hidden = [slot for slot in every if slot.is_editable and slot.source == "FILE"]
        for slot in _state.hidden:
            group.blank(slot)


def _show_slots(*_: Any) -> None:
    while _state.hidden:
        from . import slots

        slots.attach(_state.hidden.pop())


def _leave_file(*_: Any) -> None:
    editions.forget()
    if _state.in_use:
        from . import after_edit, upkeep

        after_edit.stop()
        upkeep.drop_all()
    _state.in_use, _state.edited, _state.compositing = False, True, ""


def _has_nodes() -> bool:
    found = bool(group.all_groups())
    _state.in_use |= found
    return found


HANDLERS = {
    "render_init": _prepare_render,
    "render_pre": _begin_frame,
    "render_complete": note_edit,
    "render_cancel": note_edit,
    "depsgraph_update_post": note_edit,
    "frame_change_post": note_edit,
    "undo_post": note_edit,
    "redo_post": note_edit,
    "save_pre": _hide_slots,
    "save_post": _show_slots,
    "save_post_fail": _show_slots,
    "load_pre": _leave_file,
}


def register() -> None:
    for event, handler in HANDLERS.items():
        handlers = getattr(bpy.app.handlers, event)
        handlers.append(persistent(handler))
        _undo.callback(handlers.remove, handler)
    _undo.enter_context(wrapped(update=_note_scene, render_frame_finish=_finish_tracing))
    bpy.app.timers.register(_tick, persistent=True)


def unregister() -> None:
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
    _undo.close()
    _leave_file()
    _hide_slots()
    _state.hidden.clear()
