"""Filling the slots during a render, each as soon as its inputs exist."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import bpy

from ...denoise_core.errors import Cancelled, QuellError
from .. import main_thread, session
from ..cycles.compositor import nodes_in
from ..cycles.helper_render import stop_render
from ..cycles.lifecycle import explain
from ..cycles.render import Render, Step
from ..headless import fail_the_run
from ..interrupt import hold, is_cancelled
from . import group, status
from .in_editor import EditorUpdates, node_cache

if TYPE_CHECKING:
    from ...denoise_core.monitor import Progress


class Nodes(Step):
    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._in_use = bool(group.all_groups()) and render.scene.render.use_compositing
        if self._in_use:  # Blender copies the node tree next, so the slots have to be in place.
            main_thread.call(session.per_file(EditorUpdates).stop)
            with suppress(Exception):  # The first frame meets the same error, and stops the render.
                main_thread.call(self._sync)

    def begin_frame(self) -> None:
        """Denoise the inputs that exist already. If a node fails, stop before any tracing."""
        for strip in _strips_with_a_node(self.render.scene):
            self.render.warn(f"The Quell Denoise node in a modifier of '{strip}' does not denoise.")
        if not self._in_use:
            return
        try:
            node_cache().retry()
            self._serve(lambda fraction: None)
        except Exception as error:  # Blender would only print the error, and save the noisy frame.
            self.render.stopped, message = True, f"Quell stopped the render. {explain(error)}"
            fail_the_run()
            main_thread.call(lambda: stop_render(message))
            # The `bpy` module has no exit status, so the program gets an exception.
            if bpy.app.module:
                hold(RuntimeError(message))

    def finish_scene(self, engine: Any, scene: Any) -> None:
        from ..cycles.result import result_of

        def progress(fraction: float) -> None:
            engine.update_stats("", f"Quell Denoise node: {fraction:.0%}")
            if is_cancelled(engine):
                raise Cancelled

        if self._in_use and not (self.render.stopped or self.render.error or is_cancelled(engine)):
            main_thread.call(self._sync)
            node_cache().take_passes(scene, result_of(engine))
            self._serve(progress)

    def end_frame(self) -> None:
        """Warn of nodes whose slots were never filled, and which let their input through."""
        if self._in_use and not self.render.stopped:
            main_thread.call(self._warn_of_waiting_nodes)

    def _sync(self) -> None:
        node_cache().sync(self.render.scene, preview=False)

    def _serve(self, progress: "Progress") -> None:
        cache, render = node_cache(), self.render

        def next_batch() -> Any:
            batch = cache.next_batch(render.scene, render.finished_scenes)
            for plan in cache.plans:
                if plan.error:
                    raise QuellError(status.about(plan.node, plan.error))
                if plan.skipped:
                    render.warn(status.about(plan.node, plan.skipped))
            return batch

        try:
            while batch := main_thread.call(next_batch):
                batch.run(progress)
                main_thread.call(partial(cache.finish, batch))
        finally:
            session.release()

    def _warn_of_waiting_nodes(self) -> None:
        self._sync()
        waiting = set(node_cache().waiting.values())
        for plan in node_cache().plans:
            if waiting.intersection(plan.tasks):
                message = "Its input was not part of this render, so it was not denoised."
                status.show(plan.node, [message], denoised=False)
                self.render.warn(status.about(plan.node, message))


def _strips_with_a_node(scene: Any) -> list[str]:
    """List the strips that run a Quell node. Blender 5 allows it, but Python gets no pixels."""
    editor = scene.sequence_editor if scene.render.use_sequencer and group.all_groups() else None
    return [
        strip.name
        for strip in (editor.strips_all if editor else ())
        for user in (strip, *getattr(strip, "modifiers", ()))
        if (tree := getattr(user, "node_group", None)) and not (strip.mute or user.mute)
        if any(group.is_quell_node(node) and not node.mute for node in nodes_in(tree))
    ]


steps = (Nodes,)
