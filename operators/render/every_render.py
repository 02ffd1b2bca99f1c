"""Denoising each view layer straight after Cycles has traced it."""

import sys
import time
import weakref
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpy.types import Depsgraph, RenderEngine, Scene

from ...denoise_core.errors import Cancelled
from ...denoise_core.options import Options
from .. import session
from ..cycles import view
from ..cycles.compositor import scenes_read_by
from ..cycles.history import history
from ..cycles.passes import NOISY, is_denoised
from ..cycles.render import RefusedError, Render, Step
from ..cycles.tracer import Overrides, Tracer
from ..interrupt import is_cancelled
from ..settings.options import scene_options
from .checks import fixed_seed, setting_warnings
from .frames import frames_of, handles_of, per_run, shot_field, shot_of
from .progress import DENOISING_SHARE, Progress, StatusLine

if TYPE_CHECKING:
    from ...denoise_core.temporal.window import Window
    from .lookahead import Lookahead
    from .write import Record

_STAGES = (
    "The stages trace each frame once: render with QUELL_STAGE=trace, then with QUELL_STAGE=finish."
)


@dataclass
class _Run:
    lookaheads: "dict[str, Lookahead]" = field(default_factory=dict)
    """The lookahead of each view layer, by its name."""
    progress: Progress | None = None


class EveryRender(Step):
    is_preview = False
    """Whether this is Preview Frame, in which even a still is denoised with its neighbours."""

    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._run = per_run(render, _Run)
        self._records: dict[Scene, Record] = {}
        """The record of each scene that is being traced."""
        self._checked: set[Scene] = set()
        scene = render.scene
        if any(map(_repeats, (scene, *scenes_read_by(scene)))):
            render.keep_depsgraph()

    def render_layer(self, tracer: Tracer) -> bool:
        """Trace and denoise the layer. After any error but `Cancelled`, the result is noisy."""
        from .trace import without_denoiser

        self._begin_layer(tracer)
        wanted = is_denoised(tracer.scene, tracer.layer)
        for warning in fixed_seed(tracer.scene) if tracer.engine.is_animation else ():
            self.render.warn(warning)
            self.render.report_warnings(tracer.engine)
        if wanted and not self.render.error:
            try:
                self._denoise(tracer)
            finally:
                if not _leaves_the_card_free(tracer):
                    session.release()
        elif self.render.error or _is_drawn_over(tracer.scene, tracer.depsgraph):
            # The rescue file and the button need the picture as it was traced.
            traced = tracer.trace(without_denoiser(tracer) if wanted else Overrides())
            for name, passes in tracer.views.items():
                if NOISY not in passes:
                    passes.write(NOISY, traced[name]["Combined"])
        elif tracer.scene.quell.enabled:
            # Cycles would denoise this layer's tiles only at the frame's end, and not at all if a
            # later layer has turned its denoiser off. The tracer collects them at once.
            tracer.trace(Overrides())
        else:
            return False
        return True

    def finish_scene(self, engine: RenderEngine, scene: Scene) -> None:
        if not (record := self._records.pop(scene, None)):
            return
        fields = {view.PANORAMA_FIELD: "1"} if view.is_panorama(scene) else {}
        if record.replaced and not (self.render.error or is_cancelled(engine)):
            fields |= record.metadata(scene_options(scene))
            if engine.is_animation and scene == self.render.scene:
                fields |= shot_field(scene)
        self.render.metadata[scene] = fields
        for each in fields.items():
            engine.get_result().stamp_data_add_field(*each)

    def end(self) -> None:
        session.per_file(StatusLine).text = ""
        session.release()

    def _begin_layer(self, tracer: Tracer) -> None:
        from .write import Record

        slot = history().slot(tracer.scene)
        slot.forget_layer(tracer.layer.name, next(iter(tracer.views.values())))
        self._records.setdefault(tracer.scene, Record(slot.copies))

    def _denoise(self, tracer: Tracer) -> None:
        from ...denoise_core.temporal.window import Window, WindowFrame
        from .lookahead import Lookahead
        from .trace import trace_layer
        from .write import write_noisy

        options, number = self._options(tracer), tracer.scene.frame_current
        if tracer.scene == self.render.scene and not self.render.is_quiet:
            self._run.progress = self._run.progress or self._plan(tracer, options.temporal)
            self._run.progress.follow(tracer)
        if not options.temporal:
            views = trace_layer(tracer)
            try:
                return self._finish(tracer, options, [Window(WindowFrame(each)) for each in views])
            except Exception:
                write_noisy(tracer, views)
                raise

        key, lookaheads = tracer.layer.name, self._run.lookaheads
        if key not in lookaheads or lookaheads[key].radius != options.temporal:
            lookaheads[key] = Lookahead(options.temporal)
        lookahead = lookaheads[key]
        try:
            return self._finish(tracer, options, lookahead.windows(tracer, number))
        except Exception as error:
            if not isinstance(error, Cancelled | RefusedError):
                write_noisy(tracer, lookaheads.pop(key).buffers(tracer, number))
            raise
        finally:
            tracer.go_back()

    def _plan(self, tracer: Tracer, radius: int) -> Progress:
        """Count the run's frames for its progress, and warn if the stages would be cheaper."""
        scene, settings = tracer.scene, tracer.scene.render
        frames = {scene.frame_current}
        if tracer.engine.is_animation:
            skips = not (settings.use_overwrite or settings.is_movie_format)
            rest = frames_of(self.render)
            frames |= {
                n for n in rest if not (skips and Path(settings.frame_path(frame=n)).exists())
            }
        traced = {each + step for each in frames for step in range(-radius, radius + 1)}
        if self.is_preview:
            return Progress(traced, len(frames))
        # The stages also have to trace the neighbours that lie outside the shot.
        in_stages = frames.union(*(handles_of(each, shot_of(scene), radius) for each in frames))
        if len(traced) > 2 * len(in_stages):
            self.render.warn(f"This run traces {len(traced)} frames for {len(frames)}. {_STAGES}")
        elif radius and settings.use_placeholder and not settings.use_overwrite:
            self.render.warn(
                f"Workers that share a shot trace a frame up to {2 * radius + 1} times. {_STAGES}"
            )
        self.render.report_warnings(tracer.engine)
        return Progress(traced, len(frames))

    def _options(self, tracer: Tracer) -> Options:
        """Return the scene's options, less what this render cannot have, and warn of that."""
        engine, scene, render = tracer.engine, tracer.scene, self.render
        options, is_own = scene_options(scene), scene == render.scene and not render.nested
        is_in_a_shot = engine.is_animation or self.is_preview
        looks_ahead = bool(options.temporal and is_in_a_shot and is_own and tracer.can_repeat)
        if scene not in self._checked:
            self._checked.add(scene)
            for warning in setting_warnings(scene):
                render.warn(warning)
        if scene.quell.subpixels > 1 and not tracer.can_repeat:
            render.warn(f'"{scene.name}" has subpixels only if the scene rendered has them too.')
        if options.temporal and not looks_ahead and (is_in_a_shot or not is_own):
            render.warn(
                f'"{scene.name}" has temporal denoising only when it is the scene rendered.'
            )
        render.report_warnings(engine)
        return options if looks_ahead else replace(options, temporal=0)

    def _finish(self, tracer: Tracer, options: Options, windows: "list[Window]") -> None:
        from ...denoise_core.pipeline import denoise_window
        from .write import write_denoised

        engine, record = tracer.engine, self._records[tracer.scene]
        tracer.release()
        if self._run.progress and tracer.scene == self.render.scene:
            self._run.progress.begin_denoising(tracer)
        _progress(engine, 0)
        engine.update_stats("", "Denoising with Quell")
        runner, start = session.runner(options), time.perf_counter()
        # Frames that wait in the temporal window keep `progress`, which must not hold the engine.
        proxy: Any = weakref.proxy(engine)
        progress = partial(_progress, proxy)
        outcomes = [denoise_window(runner, options, each, progress) for each in windows]
        record.temporal, kept = options.temporal, history().slot(tracer.scene).subpixels
        for outcome in outcomes:
            write_denoised(tracer, outcome, record)
            for warning in outcome.warnings:
                self.render.warn(warning)
            if outcome.buffers.pixel_filter:
                kept[tracer.layer.name, outcome.buffers.view] = outcome.buffers
        if not self.render.is_quiet:
            engine.update_stats("", session.summarise(runner, time.perf_counter() - start))


def _repeats(scene: Any) -> bool:
    """Whether a layer will be traced more than once."""
    if scene.render.engine != "CYCLES" or not scene.quell.enabled:
        return False
    return bool(scene.quell.temporal or scene.quell.subpixels != 1)


def _leaves_the_card_free(tracer: Tracer) -> bool:
    """Whether a graphics card may keep its filters for the next frame, at no cost to Cycles."""
    on_processor = tracer.scene.cycles.device == "CPU"
    # On a Mac, the GPU has no memory of its own to run out of.
    has_spare_memory = on_processor or sys.platform == "darwin"
    return bool(tracer.engine.is_animation and has_spare_memory and session.uses_a_card())


def _progress(engine: RenderEngine, fraction: float) -> None:
    if is_cancelled(engine):
        raise Cancelled
    engine.update_progress(1 - DENOISING_SHARE * (1 - fraction))


def _is_drawn_over(scene: Scene, depsgraph: Depsgraph) -> bool:
    """Whether Blender adds strokes or text to the combined pass after Cycles is done."""
    render = scene.render
    pencils = (each.id_type.startswith("GREASEPENCIL") for each in depsgraph.ids)
    return render.use_freestyle or render.use_stamp or any(pencils)
