"""The trace stage: each frame goes into a trace file, and nothing into the artist's output."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy

from .. import main_thread, session
from ..cycles.compositor import scenes_read_by
from ..cycles.helper_render import stop_render
from ..cycles.lifecycle import explain
from ..cycles.passes import is_denoised
from ..cycles.render import RefusedError, Render, Step
from ..cycles.tracer import Overrides, Tracer
from ..headless import fail_the_run
from ..interrupt import hold
from ..overrides import overridden
from ..render.checks import spoilers
from ..render.frames import frames_of, handles_of, listed_frames, shot_of
from ..render.progress import Progress, StatusLine
from .claims import Claims
from .folder import TraceFolder

if TYPE_CHECKING:
    from ...denoise_core.passes.buffers import RenderBuffers

Metadata = dict[str, str]


class _Run:
    progress: Progress | None = None


class Trace(Step):
    def __init__(self, render: Render) -> None:
        from ..cycles.snapshot import output_as

        super().__init__(render)
        scene, settings = render.scene, render.scene.render
        self._folder, self._shot = TraceFolder(scene), shot_of(scene)
        self._radius = scene.quell.temporal if scene.quell.enabled else 0
        self._claims = Claims(self._folder, settings)
        self._run = session.per_file(_Run) if listed_frames(render) else _Run()
        self._writers: list[Callable[[Metadata], None]] = []
        self._skips = False
        for other in scenes_read_by(scene) - {scene}:
            render.warn(f'"{other.name}", which the compositor reads, is traced in finishing.')

        # Blender insists on saving each frame. That file is the one way to Cycles' metadata.
        self._undo, self._scrap = ExitStack(), Path(tempfile.mkdtemp(dir=bpy.app.tempdir))
        self._undo.callback(shutil.rmtree, self._scrap, ignore_errors=True)
        off = dict.fromkeys(("use_compositing", "use_sequencer", "use_placeholder"), False)
        changes = overridden(settings, **off, use_overwrite=True), output_as(scene, "OPEN_EXR")
        main_thread.call(lambda: [self._undo.enter_context(each) for each in changes])
        self._divert()
        render.keep_depsgraph()

    def supplies_pixels(self, scene: Any) -> bool:
        """Of a frame that is skipped, it supplies nothing."""
        frame, self._skips = scene.frame_current, not self._claims.take(scene.frame_current)
        if self._skips:
            print(f"Quell: Frame {frame} has its trace file, and Overwrite is off.", flush=True)
        return self._skips

    def render_layer(self, tracer: Tracer) -> bool:
        from ..cycles.result import allocate
        from ..render.lookahead import Lookahead
        from ..render.write import write_noisy
        from .trace_file import writer

        def keep(views: "list[RenderBuffers]", number: int) -> None:
            path = self._folder.file(layer.name, number)
            self._writers.append(writer(path, tracer, views, number, self._shot, self._radius))

        scene, layer, frame = tracer.scene, tracer.layer, tracer.scene.frame_current
        if self._skips:
            allocate(tracer.engine)  # Blender saves the result all the same.
            return True
        self._check_folder()
        for warning in spoilers(scene):
            self.render.warn(warning)
        self.render.tell_warnings(tracer.engine)
        if not is_denoised(scene, layer):
            keep(_as_cycles_gives_it(tracer), frame)
            return True

        self._run.progress = self._run.progress or self._plan(tracer)
        self._run.progress.follow(tracer)
        lookahead, handles = Lookahead(self._radius), handles_of(frame, self._shot, self._radius)
        numbers = sorted(
            [frame, *(each for each in handles if self._claims.lacks(layer.name, each))]
        )
        try:
            lookahead.trace(tracer, frame, numbers)
        finally:
            tracer.go_back()
        for each in numbers:
            keep(lookahead.buffers(tracer, each), each)
        if not bpy.app.background:
            write_noisy(tracer, lookahead.buffers(tracer, frame))
        return True

    def finish_scene(self, engine: Any, scene: Any) -> None:
        self._divert()  # A handler may have set the output for this frame.

    def end_frame(self) -> None:
        writers, self._writers = self._writers, []
        try:
            if writers and not self.render.stopped:
                metadata = self._metadata()
                for write in writers:
                    write(metadata)
        except Exception as error:  # The engine, which could report it, is gone.
            frame = self.render.scene.frame_current
            message = f"Quell could not keep frame {frame}. {explain(error)}"
            print(f"Error: {message}", file=sys.stderr, flush=True)
            fail_the_run()
            main_thread.call(lambda: stop_render(message))
            if bpy.app.module:
                hold(RuntimeError(message))
        for each in self._scrap.iterdir():
            each.unlink()

    def end(self) -> None:
        self._claims.release()
        session.per_file(StatusLine).text = ""
        main_thread.call(self._undo.close)

    def _divert(self) -> None:
        settings, path = self.render.scene.render, str(self._scrap / "frame")
        if settings.filepath != path:
            main_thread.call(lambda: self._undo.enter_context(overridden(settings, filepath=path)))

    def _check_folder(self) -> None:
        try:
            self._folder.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder.path).close()
        except OSError as error:
            raise RefusedError(f"Cannot write to {self._folder.path}: {error.strerror}.") from None

    def _plan(self, tracer: Tracer) -> Progress:
        own = frames_of(self.render) if tracer.engine.is_animation else [tracer.scene.frame_current]
        return Progress(
            {n for each in own for n in (each, *handles_of(each, self._shot, self._radius))}
        )

    def _metadata(self) -> Metadata:
        from ...denoise_core.files.image import read_header
        from ..cycles.snapshot import metadata_of, read_metadata

        saved = next(self._scrap.iterdir(), None)
        return metadata_of(read_header(saved)) if saved else read_metadata(self.render.scene)


def _as_cycles_gives_it(tracer: Tracer) -> "list[RenderBuffers]":
    from ..cycles.noisy import buffers_of
    from ..cycles.result import result_of

    traced = tracer.trace(Overrides())
    views = buffers_of(result_of(tracer.engine), tracer.layer.name)
    return [replace(each, passes=dict(traced[each.view])) for each in views]
