"""Where Quell steps into a Cycles render. Previews, bakes and strokes pass straight through."""

from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from ..engine import Method, wrapped
from .declare import declare_passes, is_in_file, refresh_sockets

if TYPE_CHECKING:
    from .snapshot import Snapshot

replays: "dict[int, Snapshot]" = {}
"""By scene: what its next render is to show, instead of tracing rays."""

_undo = ExitStack()


def _is_final(engine: Any, scene: Any) -> bool:
    return not engine.is_preview and engine.get_result() is not None and is_in_file(scene)


def _update(method: Method, engine: Any, data: Any, depsgraph: Any) -> None:
    if _is_final(engine, depsgraph.scene):
        from .frame import FrameInProgress

        if getattr(engine, "quell", None) is None:
            scene = depsgraph.scene
            engine.quell = FrameInProgress(scene, replays.pop(scene.session_uid, None))
        engine.quell.update(method, engine, data, depsgraph)
    else:
        method(engine, data, depsgraph)


def _render(method: Method, engine: Any, depsgraph: Any) -> None:
    if frame := getattr(engine, "quell", None):
        frame.render(method, engine, depsgraph)
    else:
        method(engine, depsgraph)


def _finish(method: Method, engine: Any) -> None:
    method(engine)
    if frame := getattr(engine, "quell", None):
        engine.quell = None
        frame.finish(engine)


def _draw(method: Method, engine: Any, context: Any, depsgraph: Any) -> None:
    if frame := getattr(engine, "quell", None):
        frame.canvas.draw(partial(method, engine, context, depsgraph))
    else:
        method(engine, context, depsgraph)


def register() -> None:
    _undo.enter_context(
        wrapped(
            update_render_passes=declare_passes,
            update=_update,
            render=_render,
            render_frame_finish=_finish,
            draw=_draw,
        )
    )
    refresh_sockets()


def unregister() -> None:
    _undo.close()
