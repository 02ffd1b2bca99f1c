"""The finish stage: Blender's render as ever, but with pixels from trace files."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import bpy

from ...denoise_core.errors import Cancelled, QuellError
from ...denoise_core.options import Options
from .. import session
from ..cycles import view
from ..cycles.passes import NOISY, NOISY_CATCHER, is_denoised, subpixel_passes
from ..cycles.render import RefusedError, Render
from ..cycles.tracer import Tracer
from ..render.every_render import EveryRender
from ..render.frames import frames_of, listed_frames
from ..render.progress import tell
from ..settings.options import layer_passes, scene_options
from .folder import TraceFolder
from .receipts import Receipts, Takes
from .render_settings import render_settings

if TYPE_CHECKING:
    from ...denoise_core.files.image import Header
    from ...denoise_core.files.traces import TraceNote
    from ...denoise_core.temporal.window import WindowFrame


@dataclass(frozen=True)
class _Opened:
    take: str
    views: "list[WindowFrame]"


class _Frames(dict[tuple[str, Options], dict[int, _Opened]]):
    """By view layer and number, those that are in the window."""


class Finish(EveryRender):
    """Scenes that the compositor reads are rendered whole."""

    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._folder, self._all = TraceFolder(render.scene), frames_of(render)
        self._receipts = Receipts(render, self._folder, self._all)
        self._frames = session.per_file(_Frames) if listed_frames(render) else _Frames()
        self._takes: Takes = {}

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
        except QuellError as error:  # The trace files hold all that a rescue file would.
            raise RefusedError(str(error)) from None
        return True

    def frame_written(self) -> None:
        takes, self._takes = self._takes, {}
        self._receipts.written(self.render.scene.frame_current, takes)

    def end(self) -> None:
        super().end()
        session.release()  # Not sooner: with no rays to trace, a GPU keeps its filters and frames.

    def _finish_layer(self, tracer: Tracer) -> None:
        from ...denoise_core.temporal.window import Window
        from ..cycles.snapshot import metadata_of

        scene, name, frame = tracer.scene, tracer.layer.name, tracer.scene.frame_current
        if tracer.engine.is_animation and frame in self._all:
            tell(
                tracer.engine, f"Frame {frame}, finishing", self._all.index(frame) / len(self._all)
            )
        options, wanted = scene_options(scene), is_denoised(scene, tracer.layer)
        header, own = self._vetted(tracer, frame)
        numbers = own.window(options.temporal if wanted else 0)
        notes = {each: self._vetted(tracer, each) for each in numbers}
        if wanted and len(numbers) <= 2 * options.temporal:
            self.render.warn(
                f"The shot was traced for Temporal {own.temporal}, so its first and last frames "
                "have fewer neighbours."
            )
        known = self._frames.get((name, options), {})
        # Before the next frame is read, those that have left the window go.
        known = self._frames[name, options] = {
            n: known[n]
            for n, (_, note) in notes.items()
            if n in known and known[n].take == note.take
        }
        known |= {n: self._opened(tracer, *each) for n, each in notes.items() if n not in known}
        self._takes[name] = [known[each].take for each in numbers]

        for key, text in metadata_of(header).items():
            if key.startswith((f"cycles.{name}.", "cryptomatte/")):
                tracer.engine.get_result().stamp_data_add_field(key, text)
        tracks = zip(*(known[each].views for each in numbers), strict=True)
        windows = [
            Window.around(frame, dict(zip(numbers, track, strict=True)), options.temporal)
            for track in tracks
        ]
        if wanted:
            return self._finish(tracer, options, windows)
        for buffers in (each.own.buffers for each in windows):
            for pass_name, pixels in buffers.passes.items():
                tracer.views[buffers.view].write(pass_name, pixels)
        return None

    def _vetted(self, tracer: Tracer, number: int) -> "tuple[Header, TraceNote]":
        from ...denoise_core.files.image import read_header
        from ...denoise_core.files.traces import note_of

        path = self._folder.file(tracer.layer.name, number)
        if not path.exists():
            raise QuellError(f"{path} is missing. Trace frame {number}.")
        header = read_header(path)
        if not (note := note_of(header)):
            raise QuellError(f"{path} is no trace file. Trace frame {number} again.")
        settings = render_settings(tracer.scene, tracer.layer)
        note.check(path, number, settings, is_neighbour=number != tracer.scene.frame_current)
        # Quell adds these itself, and can do without.
        spare = {NOISY, NOISY_CATCHER, *([] if tracer.layer.use_pass_vector else ["Vector"])}
        spare |= subpixel_passes(tracer.scene, tracer.layer).keys()
        traced = {name for _, name, *_ in note.parts}
        if lacking := next(iter(tracer.views.values())).keys() - traced - spare:
            listed = ", ".join(sorted(lacking))
            raise QuellError(f"{path} was traced without {listed}. Trace frame {number} again.")
        return header, note

    def _opened(self, tracer: Tracer, header: "Header", note: "TraceNote") -> _Opened:
        import numpy as np

        from ...denoise_core.files.traces import read_trace
        from ...denoise_core.passes.weave import Weave
        from ...denoise_core.temporal.window import WindowFrame
        from ..cycles.noisy import buffers_of
        from ..cycles.result import result_of

        scene, layer = tracer.scene, tracer.layer.name
        weaves = {name: Weave(1, bpy.app.tempdir) for name in tracer.views}
        for (view_name, name), pixels in read_trace(header, note):
            if name in tracer.views[view_name]:
                weaves[view_name].fill({name: pixels.astype(np.float32)}, [name])
        panorama = bool(header.specs[0].get_string_attribute(view.PANORAMA_FIELD))
        fine = note.pixel_filter(scene_options(scene))
        views = buffers_of(
            {**result_of(tracer.engine), layer: {n: each.passes for n, each in weaves.items()}},
            layer,
            number=note.frame,
            panorama=panorama,
            selection=layer_passes(scene)[layer],
            samples=note.samples,
            aovs=note.aovs,
            averages_data=True,
            pixel_filter=fine and fine.wrapping(panorama),
        )
        if not is_denoised(scene, tracer.layer):  # Cycles may have denoised it.
            views = [replace(each, passes=weaves[each.view].passes) for each in views]
        return _Opened(note.take, list(map(WindowFrame, views)))
