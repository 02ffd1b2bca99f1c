"""Scenes that handlers set up for each frame, when Quell goes to a frame in Blender's place."""

import traceback
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import bpy

_ADDON = __package__.rpartition(".operators")[0]
_EVENTS = "render_pre", "frame_change_pre", "frame_change_post"


def set_frame(engine: Any, frame: int, subframe: float) -> None:
    """Change the frame as Blender does in a render, handlers and all. Needs the main thread."""
    waiting = _foreign("render_pre")

    # The `render_pre` handlers run inside the frame change, because only there can they see a
    # negative frame, which Python cannot set.
    def set_up(scene: Any, *_: Any) -> None:
        while waiting:
            handler = waiting.pop(0)
            count = handler.__code__.co_argcount if isinstance(handler, FunctionType) else 2
            try:
                handler(*(scene, None)[: count or 2])
            except Exception:  # Blender also carries on after a handler fails.
                traceback.print_exc()

    handlers: list[Any] = bpy.app.handlers.frame_change_pre
    handlers.insert(0, set_up)
    try:
        camera = engine.camera_override
        engine.frame_set(frame, subframe)
        if engine.camera_override != camera:  # A marker switched cameras after the evaluation.
            engine.frame_set(frame, subframe)
    finally:
        handlers.remove(set_up)


def state_of(depsgraph: Any) -> int | None:
    """Return a hash of what handlers may have changed, or None if there are no handlers."""
    if not has_handlers():
        return None
    blocks = (each for each in depsgraph.ids if each.id_type != "SCENE")
    return hash(frozenset((each.name_full, *_values(each)) for each in blocks))


def has_handlers() -> bool:
    """Whether a script or another add-on may change the scene from frame to frame."""
    return any(map(_foreign, _EVENTS))


def _foreign(event: str) -> list[Any]:
    handlers = getattr(bpy.app.handlers, event)
    return [each for each in handlers if not getattr(each, "__module__", "").startswith(_ADDON)]


def _values(block: Any) -> Iterator[object]:
    if block.id_type == "OBJECT":  # Objects may be very many, so only a few properties are read.
        yield from (_plain(block.matrix_world), _plain(block.bound_box), _plain(block.color))
    elif block.id_type in ("CAMERA", "CURVE", "LIGHT"):
        for each in block.bl_rna.properties:
            if each.type in ("FLOAT", "STRING"):
                yield _plain(getattr(block, each.identifier))
    tree = getattr(block, "node_tree", block)
    for node in getattr(tree, "nodes", ()):
        for socket in (*node.inputs, *node.outputs):
            if socket.type in ("VALUE", "VECTOR", "RGBA"):
                yield _plain(getattr(socket, "default_value", 0))


def _plain(value: Any) -> object:
    if isinstance(value, str):
        return value
    return f"{value:.4g}" if isinstance(value, int | float) else tuple(map(_plain, value))
