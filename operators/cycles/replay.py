"""Putting pixels into the Render Result afterwards, by a render that traces nothing."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..overrides import overridden
from . import view
from .compositor import scenes_read_by
from .history import history
from .lifecycle import owner
from .render import Render, Step
from .snapshot import Snapshot, read_metadata, take
from .tracer import Tracer


class Replay(Step):
    def __init__(self, snapshots: dict[Any, Snapshot], render: Render) -> None:
        """Each scene's snapshot is removed from `snapshots` once it is in the result."""
        super().__init__(render)
        self._snapshots = snapshots

    def supplies_pixels(self, scene: Any) -> bool:
        return scene in self._snapshots

    def render_layer(self, tracer: Tracer) -> bool:
        if snapshot := self._snapshots.get(tracer.scene):
            snapshot.write(tracer.views, tracer.layer.name)
        return bool(snapshot)

    def finish_scene(self, engine: Any, scene: Any) -> None:
        if snapshot := self._snapshots.pop(scene, None):
            history().slot(scene).copies = dict(snapshot.copies)
            self.render.metadata[scene] = dict(snapshot.metadata)
            for field in snapshot.metadata.items():
                engine.get_result().stamp_data_add_field(*field)


def replay(scene: Any, snapshot: Snapshot) -> None:
    """Make the snapshot the scene's render. The compositor runs again."""
    check_fits(scene, snapshot)
    snapshots = {scene: snapshot}
    for other in scenes_read_by(scene) - {scene}:
        with suppress(QuellError):  # A scene with no render that fits is traced again.
            check_fits(other, found := take(other, scene), scene)
            if found.border == snapshot.border:
                snapshots[other] = found
    # Blender gives the peak memory only as metadata. It is still that of the original render.
    asks_memory = not (bpy.app.background or scene.render.use_stamp)
    with ExitStack() as undo:
        if asks_memory:
            undo.enter_context(overridden(scene.render, use_stamp_memory=True))
        undo.enter_context(overridden(scene, frame_current=snapshot.frame))
        undo.enter_context(overridden(scene.render, **snapshot.border))
        for each in snapshots.items():
            _prepare(*each, undo)
        undo.enter_context(owner.starting_renders(partial(Replay, snapshots)))
        try:
            _render(scene)
        finally:
            # A compositor with no output, or no Render Layers node, keeps the engine from running.
            if scene in snapshots:
                undo.enter_context(overridden(scene.render, use_compositing=False))
                _render(scene)
    if not bpy.app.background:
        history().slot(scene).statistics = _statistics(snapshot.frame, read_metadata(scene))


def _statistics(frame: int, metadata: Mapping[str, str]) -> str:
    fields = {
        "Frame:": frame,
        "Time:": metadata.get("RenderTime"),
        "Peak: ": metadata.get("Memory"),
    }
    return " | ".join(f"{name}{value}" for name, value in fields.items() if value is not None)


def _prepare(scene: Any, snapshot: Snapshot, undo: ExitStack) -> None:
    # With persistent data Cycles would miss the edits that this render's depsgraph takes in.
    off = dict.fromkeys(("use_persistent_data", "use_sequencer", "use_single_layer"), False)
    undo.enter_context(overridden(scene.render, **off))
    for layer in scene.view_layers:
        strokes = () if layer.name in snapshot.bare else ("use_grease_pencil", "use_freestyle")
        undo.enter_context(
            overridden(layer, use=layer.name in snapshot.passes, **dict.fromkeys(strokes, False))
        )


def _render(scene: Any) -> None:
    try:
        bpy.ops.render.render(scene=scene.name)
    except RuntimeError as error:
        raise QuellError(str(error).strip().removeprefix("Error: ")) from None


def check_fits(scene: Any, snapshot: Snapshot, framing: Any = None) -> None:
    """Raise an error if the scene no longer has the snapshot's engine, size, layers and views.

    A replay takes those from the scene, and the old render is gone once it starts.
    """
    if scene.render.engine != "CYCLES":
        raise QuellError("The render engine is not Cycles. Switch to Cycles first.")
    if scene.camera is None:
        raise _changed("The camera has been removed")
    rows, columns = view.region(framing or scene, snapshot.border)
    size = rows.stop - rows.start, columns.stop - columns.start
    for layer, views in snapshot.passes.items():
        if layer not in scene.view_layers:
            raise _changed(f'The view layer "{layer}" has been removed or renamed')
        if set(views) != set(view.view_names(framing or scene)):
            raise _changed("The stereo views have changed")
        if any(passes["Combined"].shape[:2] != size for passes in views.values()):
            raise _changed("The resolution has changed")


def _changed(what: str) -> QuellError:
    return QuellError(f"{what} since this render. Undo that, or render again.")
