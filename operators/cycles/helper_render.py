"""Renders of Quell's own, some made while Blender is in the middle of the artist's."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..handlers import Handler, is_same
from .lifecycle import handlers, owner

_EVENTS = ("render_", "frame_change_", "depsgraph_update_")


def render_helper(scene: Any) -> None:
    """Composite a temporary scene, silencing handlers that would take it for the real one."""
    owner.is_helping = True
    try:
        with _silenced(_EVENTS):
            bpy.ops.render.render(scene=scene.name)
    except RuntimeError as error:
        raise QuellError(f"Blender could not composite its input. {error}".strip()) from None
    finally:
        owner.is_helping = False


def render_unannounced(scene: Any) -> None:
    """Render a temporary scene, silencing others' render handlers. They may still animate it."""
    try:
        with _silenced(("render_",), but=handlers.values()):
            bpy.ops.render.render(scene=scene.name)
    except RuntimeError as error:
        raise QuellError(str(error).strip().removeprefix("Error: ")) from None


@contextmanager
def _silenced(events: tuple[str, ...], but: Collection[Handler] = ()) -> Iterator[None]:
    names = [name for name in dir(bpy.app.handlers) if name.startswith(events)]
    before = {name: list(getattr(bpy.app.handlers, name)) for name in names}
    try:
        for name, functions in before.items():
            getattr(bpy.app.handlers, name)[:] = [
                each for each in functions if any(is_same(each, own) for own in but)
            ]
        yield
    finally:
        for name, functions in before.items():
            getattr(bpy.app.handlers, name)[:] = functions


@contextmanager
def temporaries() -> Iterator[Callable[[Any], Any]]:
    """Yield a function that notes a new data-block and returns it. All are removed afterwards."""
    blocks: list[Any] = []
    try:
        yield lambda block: blocks.append(block) or block  # type: ignore[func-returns-value]
    finally:
        bpy.data.batch_remove(blocks)
        # Removing data-blocks leaves every view layer out of date, which crashes an animation's
        # next frame in Blender 5.2. Reading the active collection updates a layer.
        for layer in (layer for scene in bpy.data.scenes for layer in scene.view_layers):
            _ = layer.active_layer_collection


def stop_render(message: str) -> None:
    """End the running render before it saves anything, from outside an engine.

    Blender has one flag that stops every render, and only an engine's error sets it from Python.
    """

    class Failing(bpy.types.RenderEngine):
        bl_idname = bl_label = "QUELL_STOP"

        def render(self, depsgraph: Any) -> None:  # type: ignore[override]
            self.report({"ERROR"}, message)

    bpy.utils.register_class(Failing)
    try:
        with temporaries() as temporary, suppress(QuellError):
            doomed = temporary(bpy.data.scenes.new("Quell"))
            camera = temporary(bpy.data.cameras.new("Quell"))
            doomed.camera = temporary(bpy.data.objects.new("Quell", camera))
            doomed.render.engine, doomed.render.resolution_percentage = Failing.bl_idname, 1
            render_helper(doomed)
    finally:
        bpy.utils.unregister_class(Failing)
