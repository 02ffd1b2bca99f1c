"""The finish stage: an ordinary Blender render whose pixels come from trace files."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from ...denoise_core.errors import Cancelled, QuellError
from .. import main_thread, session
from ..cycles.passes import is_denoised
from ..cycles.render import RefusedError, Render
from ..cycles.tracer import Tracer
from ..render.every_render import EveryRender
from ..render.frames import frames_of, per_run
from ..render.progress import report_progress
from ..settings.options import scene_options
from .folder import TraceFolder
from .movie import PartialMovie
from .scene_state import SceneState

if TYPE_CHECKING:
    from ...denoise_core.files.traces import TraceNote
    from ...denoise_core.temporal.window import SlidingWindow
    from .reading import TraceReader
    from .receipts import Takes


@dataclass
class _Run:
    windows: "dict[str, SlidingWindow]" = field(default_factory=dict)
    """The frames that have been read, by view layer."""
    readers: "dict[str, TraceReader]" = field(default_factory=dict)
    """The reader of each view layer's trace files."""
    takes: "Takes" = field(default_factory=lambda: defaultdict(dict))
    """The takes of the frames that the windows hold."""
    applied: str = ""
    """A digest of the compositor, strokes and output settings as the run began."""
    has_warned_of_retake: bool = False


class Finish(EveryRender):
    """Denoises frames from their trace files. Other scenes that the compositor reads are traced."""

    catches_errors = True

    def __init__(self, render: Render) -> None:
        from ..state.walk import finishing_digest
        from .receipts import Receipts
        from .sources import Sources

        super().__init__(render)
        folder, self._all = TraceFolder(render.scene), frames_of(render)
        self._folder = folder
        self._sources = Sources(render.scene, folder, SceneState.of(render))
        self._held = per_run(render, _Run)
        applied = partial(finishing_digest, render.scene)
        self._held.applied = self._held.applied or main_thread.call(applied)
        self._receipts = Receipts(render, folder, self._sources, self._all, self._held.applied)
        self._takes: Takes = {}
        self._movie = PartialMovie(render) if render.scene.render.is_movie_format else None

    def supplies_pixels(self, scene: Any) -> bool:
        return bool(scene == self.render.scene)

    def render_layer(self, tracer: Tracer) -> bool:
        if tracer.scene != self.render.scene:
            session.release()
            return super().render_layer(tracer)
        try:
            self._begin_layer(tracer)
            self._receipts.begin(tracer.scene.frame_current, tracer.engine.is_animation)
            self._finish_layer(tracer)
        except Cancelled:
            raise
        except QuellError as error:  # Write no rescue file: the trace files hold it all.
            raise RefusedError(str(error)) from None
        return True

    def frame_written(self) -> None:
        takes, self._takes = self._takes, {}
        self._receipts.written(self.render.scene.frame_current, takes)

    def end(self) -> None:
        super().end()
        self._receipts.end()
        if self._movie:
            self._movie.end()

    def _finish_layer(self, tracer: Tracer) -> None:
        from ...denoise_core.files.record import STATE_FIELD
        from ...denoise_core.temporal.window import SlidingWindow
        from ..cycles.snapshot import metadata_of
        from .reading import TraceReader

        scene, name, frame = tracer.scene, tracer.layer.name, tracer.scene.frame_current
        if tracer.engine.is_animation and frame in self._all:
            report_progress(
                tracer.engine, f"Frame {frame}, finishing", self._all.index(frame) / len(self._all)
            )
        options, sources = scene_options(scene), self._sources.of(tracer)
        self._warn_about(tracer, own := sources[frame].note)
        window = self._held.windows.setdefault(name, SlidingWindow(options.temporal))
        window.radius = options.temporal  # A handler may have changed the radius.
        held, takes = self._held.takes[name], {n: each.note.take for n, each in sources.items()}
        # Drop the frames that have left the window or were traced again, before reading more.
        window.keep_only(lambda number: number in takes and held.get(number) == takes[number])
        self._takes[name] = self._held.takes[name] = takes
        reader = self._held.readers.setdefault(name, TraceReader())
        for number in sorted(sources):
            if number not in window:
                window.add(*reader.buffers(tracer, sources[number]))
        if tracer.engine.is_animation and frame + scene.frame_step in self._all:
            ahead = own.window(options.temporal)[-1] + scene.frame_step
            reader.read_ahead(tracer, self._folder.file(name, ahead))

        for key, text in metadata_of(sources[frame].header).items():
            if key.startswith((f"cycles.{name}.", "cryptomatte/")):
                tracer.engine.get_result().stamp_data_add_field(key, text)
        if own.state:
            self._records[scene].fields[STATE_FIELD] = own.origin
        if is_denoised(scene, tracer.layer):
            return self._finish(
                tracer, options, window.windows(frame, own.window(options.temporal))
            )
        for buffers in window.buffers(frame):
            for pass_name, pixels in buffers.passes.items():
                tracer.views[buffers.view].write(pass_name, pixels)
        return None

    def _warn_about(self, tracer: Tracer, note: "TraceNote") -> None:
        radius = tracer.scene.quell.temporal
        if is_denoised(tracer.scene, tracer.layer) and note.temporal < radius:
            self.render.warn(
                f"The shot was traced for Temporal {note.temporal}, so it has too few different "
                f"samples to gain more from Temporal {radius}. Trace it again for that."
            )
        if not note.state:
            self.render.warn(
                "An earlier version of Quell traced these frames, and they do not tell whether the "
                "scene has changed since. If it has, trace them again."
            )
        if self._sources.has_retakes and not self._held.has_warned_of_retake:
            self._held.has_warned_of_retake = True
            self.render.warn(f"The shot has a retake: {self._sources.summary(tracer.layer.name)}.")
