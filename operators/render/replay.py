"""Putting pixels into the Render Result afterwards, by a render that traces nothing."""

from contextlib import ExitStack
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..overrides import overridden
from . import view
from .hooks import replays
from .snapshot import Snapshot


def replay(scene: Any, snapshot: Snapshot) -> None:
    """Make the snapshot the scene's render. The compositor runs again."""
    check_fits(scene, snapshot)
    render = scene.render
    with ExitStack() as undo:
        undo.enter_context(overridden(scene, frame_current=snapshot.frame))
        # With persistent data Cycles would miss the edits that this render's depsgraph takes in.
        undo.enter_context(
            overridden(
                render,
                use_persistent_data=False,
                use_sequencer=False,
                use_single_layer=False,
                use_freestyle=render.use_freestyle and not snapshot.drawn_over,
            )
        )
        for layer in scene.view_layers:
            pencil = layer.use_grease_pencil and not snapshot.drawn_over
            undo.enter_context(
                overridden(layer, use=layer.name in snapshot.passes, use_grease_pencil=pencil)
            )
        replays[scene.session_uid] = snapshot
        try:
            _render(scene)
        finally:
            # A compositor with no output, or no Render Layers node, keeps the engine from running.
            if scene.session_uid in replays:
                undo.callback(replays.pop, scene.session_uid, None)
                undo.enter_context(overridden(render, use_compositing=False))
                _render(scene)


def _render(scene: Any) -> None:
    try:
        bpy.ops.render.render(scene=scene.name)
    except RuntimeError as error:
        raise QuellError(str(error).strip().removeprefix("Error: ")) from None


def check_fits(scene: Any, snapshot: Snapshot) -> None:
    """A replay has the shape that the scene gives it, and the render is gone once it starts."""
    if scene.render.engine != "CYCLES":
        raise QuellError("The render engine is not Cycles. Switch to Cycles first.")
    if scene.camera is None:
        raise _changed("The camera has been removed")
    rows, columns = view.region(scene)
    size = rows.stop - rows.start, columns.stop - columns.start
    for layer, views in snapshot.passes.items():
        if layer not in scene.view_layers:
            raise _changed(f'The view layer "{layer}" has been removed or renamed')
        if set(views) != set(view.view_names(scene)):
            raise _changed("The stereo views have changed")
        if any(passes["Combined"].shape[:2] != size for passes in views.values()):
            raise _changed("The resolution or the render region has changed")


def _changed(what: str) -> QuellError:
    return QuellError(f"{what} since this render. Undo that, or render again.")
