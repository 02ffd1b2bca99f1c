"""The trace stage: each frame goes into a trace file, and nothing into the artist's output."""

import secrets
import sys
from collections.abc import Callable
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
from ..render.checks import setting_warnings
from ..render.frames import frames_of, listed_frames, per_run, shot_of
from ..render.progress import Progress, StatusLine
from .claims import Claims
from .folder import TraceFolder
from .needs import Needs
from .scene_state import SceneState
from .skipping import Decoy

if TYPE_CHECKING:
    from ...denoise_core.passes.buffers import RenderBuffers

Writer = Callable[[Path, dict[str, str]], None]


class _Run:
    progress: Progress | None = None


class NothingToTrace(Step):
    """Skips every frame of a sequencer edit, which the finish stage renders whole."""

    def __init__(self, render: Render) -> None:
        from .throwaway import ThrowawayOutput

        super().__init__(render)
        print("Quell: The sequencer makes this picture, so finishing renders it whole.", flush=True)
        self._throwaway, self._decoy = (
            ThrowawayOutput(render.scene, use_compositing=False),
            Decoy(render),
        )
        self._decoy.skip(frames_of(render))

    def end(self) -> None:
        self._decoy.remove()
        self._throwaway.close()


class Trace(Step):
    catches_errors = True

    def __init__(self, render: Render, stage: str, chosen: range | None) -> None:
        """`chosen` limits the frames to trace. With None, all the render's frames are traced."""
        from .throwaway import ThrowawayOutput

        super().__init__(render)
        scene, self._is_retake = render.scene, stage == "retake"
        self._folder, self._shot, self._present = (
            TraceFolder(scene),
            shot_of(scene),
            SceneState.of(render),
        )
        self._frames = [each for each in frames_of(render) if chosen is None or each in chosen]
        self._radius = scene.quell.temporal if scene.quell.enabled else 0
        overwrites = scene.render.use_overwrite
        self._needs = Needs(
            self._folder, self._present, self._shot, self._radius, overwrites, self._is_retake
        )
        self._claims = Claims(self._folder.path, scene.render)
        self._run = per_run(render, _Run)
        self._writers: list[tuple[str, int, Path, Writer]] = []
        self._is_claimed_elsewhere = False
        self._first: int | None = None
        for other in scenes_read_by(scene) - {scene}:
            render.warn(f'"{other.name}", which the compositor reads, is traced in finishing.')
        self._throwaway = ThrowawayOutput(scene, use_compositing=False, use_sequencer=False)
        self._decoy = Decoy(render)
        self._decoy.skip({*frames_of(render)} - {*self._frames})
        render.keep_depsgraph()

    def supplies_pixels(self, scene: Any) -> bool:
        """Claim the frame. If another worker has it, return True so that Cycles skips it."""
        self._is_claimed_elsewhere = not self._claims.take(
            self._folder.file("", scene.frame_current).stem
        )
        return self._is_claimed_elsewhere

    def render_layer(self, tracer: Tracer) -> bool:
        from ..cycles.result import allocate

        self._check_folder()
        self._present.note(tracer)
        frame, name = tracer.scene.frame_current, tracer.layer.name
        self._first = frame if self._first is None else self._first
        if self._is_retake:
            self._mark(tracer)
        if self._is_claimed_elsewhere or (
            not self._needs.overwrites and self._needs.is_traced(tracer)
        ):
            why = (
                "another worker has it"
                if self._is_claimed_elsewhere
                else "its trace file is up to date"
            )
            print(f'Quell: Frame {frame} of "{name}" is skipped, since {why}.', flush=True)
            allocate(tracer.engine)  # Blender saves the result all the same.
            return True
        if not self._is_retake:
            self._folder.retakes.end()
        for warning in setting_warnings(tracer.scene):
            self.render.warn(warning)
        self.render.report_warnings(tracer.engine)
        if is_denoised(tracer.scene, tracer.layer):
            self._trace_with_handles(tracer)
        else:
            self._keep(tracer, _as_cycles_gives_it(tracer))
        return True

    def finish_scene(self, engine: Any, scene: Any) -> None:
        self._throwaway.before_saving()

    def end_frame(self) -> None:
        writers, self._writers = [] if self.render.stopped else self._writers, []
        try:
            metadata = self._throwaway.after_saving(is_wanted=bool(writers))
            for layer, number, path, write in writers:
                self._make_way(layer, number, path)
                write(path, metadata)
                print(f"Saved: '{path}'", flush=True)
        except Exception as error:  # The engine is gone by now, and cannot report the error.
            frame = self.render.scene.frame_current
            message = f"Quell could not keep frame {frame}. {explain(error)}"
            print(f"Error: {message}", file=sys.stderr, flush=True)
            fail_the_run()
            main_thread.call(lambda: stop_render(message))
            if bpy.app.module:
                hold(RuntimeError(message))
        self._claims.release()

    def end(self) -> None:
        self._claims.release()
        self._decoy.remove()
        session.per_file(StatusLine).text = ""
        self._throwaway.close()

    def _trace_with_handles(self, tracer: Tracer) -> None:
        from ..render.lookahead import Lookahead
        from ..render.write import write_noisy

        frame = tracer.scene.frame_current
        self._run.progress = self._run.progress or self._plan(tracer)
        self._run.progress.follow(tracer)
        lookahead = Lookahead(self._radius, self._present.note)
        numbers = sorted([frame, *self._needs.lacking_handles(tracer)])
        try:
            lookahead.trace(tracer, frame, numbers)
        finally:
            tracer.go_back()
        for each in numbers:
            self._keep(tracer, lookahead.buffers(tracer, each))
        if not bpy.app.background:
            write_noisy(tracer, lookahead.buffers(tracer, frame))

    def _keep(self, tracer: Tracer, views: "list[RenderBuffers]") -> None:
        """Queue the buffers for writing. A handle never replaces a frame of the shot."""
        from .trace_file import writer

        layer, number = tracer.layer.name, views[0].number
        there = self._folder.note(layer, number)
        is_taken = number != tracer.scene.frame_current and there and not there.is_handle
        path = (self._folder.side_file if is_taken else self._folder.file)(layer, number)
        write = writer(tracer, views, self._shot, self._radius, self._present)
        self._writers.append((layer, number, path, write))

    def _make_way(self, layer: str, number: int, path: Path) -> None:
        if path != self._folder.file(layer, number):
            return
        self._folder.side_file(layer, number).unlink(missing_ok=True)
        there = self._folder.note(layer, number)
        if self._is_retake and there and there.state != self._present.state and path.exists():
            path.replace(self._folder.replaced_file(layer, number))

    def _mark(self, tracer: Tracer) -> None:
        """Mark all frames of the retake at once, so that finishing notices any left untraced."""
        retakes, state = self._folder.retakes, self._present.state
        marked = {frame for frame, each in retakes.states().items() if each == state}
        retakes.mark(self._own_frames(tracer) - marked, state)

    def _check_folder(self) -> None:
        try:
            self._folder.path.mkdir(parents=True, exist_ok=True)
            # Try a file by hand: on Windows, `tempfile` tries names without end if it may not
            # write.
            (trial := self._folder.path / f".quell-{secrets.token_hex(8)}").touch()
            trial.unlink()
        except OSError as error:
            raise RefusedError(f"Cannot write to {self._folder.path}: {error.strerror}.") from None

    def _own_frames(self, tracer: Tracer) -> set[int]:
        """Return the frames that this run traces, or only the current one if those are unknown.

        If a script has asked for another range, only the run's first frame reveals that.
        """
        frame = tracer.scene.frame_current
        is_known = listed_frames(self.render) or self._frames[:1] == [self._first]
        return {frame, *(self._frames if tracer.engine.is_animation and is_known else ())}

    def _plan(self, tracer: Tracer) -> Progress:
        return Progress(
            {n for each in self._own_frames(tracer) for n in (each, *self._needs.handles(each))}
        )


def _as_cycles_gives_it(tracer: Tracer) -> "list[RenderBuffers]":
    from ..cycles.noisy import buffers_of
    from ..cycles.result import result_of

    traced = tracer.trace(Overrides())
    views = buffers_of(
        result_of(tracer.engine), tracer.layer.name, number=tracer.scene.frame_current
    )
    return [replace(each, passes=dict(traced[each.view])) for each in views]
