"""Denoising each view layer straight after Cycles has traced it."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ...denoise_core.errors import Cancelled
from ...denoise_core.options import Options
from .. import session
from ..cycles import view
from ..cycles.history import history
from ..cycles.passes import NOISY, is_denoised
from ..cycles.render import Render, Step
from ..cycles.tracer import Overrides, Settings, Tracer
from ..interrupt import is_cancelled
from ..settings.options import layer_passes, scene_options
from . import metadata, sampling
from .checks import fixed_seed, spoilers

if TYPE_CHECKING:
    from ...denoise_core.passes.frame import Denoised, Failed, Frame
    from .shot import Shot

# What Cycles' denoiser is set to where it has to run, so that it fills the noisy passes.
_CHEAPEST: Settings = {"denoising_quality": "FAST", "denoising_input_passes": "RGB"}


class EveryRender(Step):
    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._shots: dict[str, Shot] = {}
        """By view layer."""
        self._replaced: dict[Any, list[str]] = defaultdict(list)
        """For each scene that is being traced, the passes that have been denoised."""
        self._checked: set[Any] = set()
        self._in_subpixels: dict[Any, list[Any]] = defaultdict(list)
        """Likewise, the layers that have been traced in subpixels."""
        scene = render.scene
        repeats = scene.quell.temporal or scene.quell.subpixels > 1
        if scene.render.engine == "CYCLES" and scene.quell.enabled and repeats:
            render.keep_depsgraph()

    def render_layer(self, tracer: Tracer) -> bool:
        """If it raises anything but `Cancelled`, the result holds the noisy frame."""
        self._replaced.setdefault(tracer.scene, [])
        slot = history().slot(tracer.scene)
        slot.subpixels.pop(tracer.layer.name, None)
        # Blender may keep the old layer when a script renders another. So a copy's name is
        # forgotten only once the layer has a pass of that name by itself.
        if old := slot.copies.get(tracer.layer.name):
            own = next(iter(tracer.views.values()))
            slot.copies[tracer.layer.name] = {n: copy for n, copy in old.items() if copy not in own}
        wanted = is_denoised(tracer.scene, tracer.layer)
        for warning in fixed_seed(tracer.scene) if tracer.engine.is_animation else ():
            self.render.warn(warning)
            self.render.tell_warnings(tracer.engine)
        if wanted and not self.render.error:
            try:
                self._denoise(tracer)
            finally:
                session.release()
        elif self.render.error or _is_drawn_over(tracer.depsgraph):
            # The rescue file and the button need the picture as it was traced.
            views = tracer.trace(_overrides(tracer) if wanted else Overrides()).values()
            for passes in [each for each in views if NOISY not in each]:
                passes.write(NOISY, passes["Combined"])
        else:
            return False
        return True

    def finish_scene(self, engine: Any, scene: Any) -> None:
        if scene not in self._replaced:
            return
        fields = {view.PANORAMA_FIELD: "1"} if view.is_panorama(scene) else {}
        replaced, layers = self._replaced.pop(scene), self._in_subpixels.pop(scene, [])
        for layer in layers:  # Cycles has noted those of one trace.
            fields[f"cycles.{layer.name}.samples"] = str(sampling.traced_samples(scene, layer))
        if replaced and not (self.render.error or is_cancelled(engine)):
            from ...denoise_core.files.record import record_of_a_render

            radius = scene.quell.temporal if self._shots and scene == self.render.scene else 0
            options = _subpixel_options(scene) if layers else scene_options(scene)
            copies = history().slot(scene).copies
            fields |= record_of_a_render(replace(options, temporal=radius), replaced, copies)
        for field in fields.items():
            engine.get_result().stamp_data_add_field(*field)

    def end(self) -> None:
        while self._shots:
            self._shots.popitem()[1].close()

    def _denoise(self, tracer: Tracer) -> None:
        from ...denoise_core.passes.stream import denoise_frames

        engine, scene, render = tracer.engine, tracer.scene, self.render
        is_own = scene == render.scene and not render.nested
        steadies = scene.quell.temporal and engine.is_animation and is_own and tracer.can_repeat
        if scene not in self._checked:
            self._checked.add(scene)
            for warning in spoilers(scene, steadied=bool(steadies)):
                render.warn(warning)
            render.tell_warnings(engine)
        if _splits_pixels(tracer):
            self._in_subpixels[scene].append(tracer.layer)
        elif scene.quell.subpixels > 1 and not tracer.can_repeat:
            render.warn(f'"{scene.name}" has subpixels only if the scene rendered has them too.')
        if steadies:
            return self._steady(tracer)
        if scene.quell.temporal and (engine.is_animation or not is_own):
            render.warn(f'"{scene.name}" is steadied only when it is the scene rendered.')
        frames = _trace(tracer)
        options = replace(scene_options(scene), temporal=0)
        runner, start = session.runner(options), time.perf_counter()
        self._write(
            tracer, list(denoise_frames(runner, options, frames, partial(_progress, engine)))
        )
        return engine.update_stats("", session.summarise(runner, time.perf_counter() - start))

    def _steady(self, tracer: Tracer) -> None:
        engine, layer, number = tracer.engine, tracer.layer.name, tracer.scene.frame_current
        try:
            options = scene_options(tracer.scene)
            shot = self._shot(layer, number, options)

            def trace(other: int) -> "list[Frame]":
                frames = _trace(tracer, other)
                shot.noted[other] = metadata.note(tracer, in_subpixels=_splits_pixels(tracer))
                return frames

            outcomes = shot.advance(number, len(tracer.views), trace, partial(_progress, engine))
            metadata.restore(tracer, number, shot.noted, _overrides(tracer))
            self._write(tracer, outcomes, whole=True)
            engine.update_stats("", session.summarise(session.runner(options)))
        except Exception as error:
            if layer in self._shots:
                self._shots.pop(layer).close()
            if not isinstance(error, Cancelled):
                tracer.visit(number)
                tracer.trace(_overrides(tracer, use_animated_seed=True))
            raise
        finally:
            engine.frame_set(number, 0)

    def _shot(self, layer: str, number: int, options: Options) -> "Shot":
        from .shot import Shot

        if layer in self._shots and not self._shots[layer].reaches(number, options):
            self._shots.pop(layer).close()
        if layer not in self._shots:
            self._shots[layer] = Shot(session.runner(options), options, number)
        return self._shots[layer]

    def _write(
        self, tracer: Tracer, outcomes: "list[Denoised | Failed]", *, whole: bool = False
    ) -> None:
        """`whole`: the result holds another frame, so every pass has to be written."""
        from ...denoise_core.files.output import replaced_names
        from ...denoise_core.passes.frame import Failed
        from ..cycles.noisy import changes, with_copies_of

        denoised = []
        for outcome in outcomes:
            if isinstance(outcome, Failed):
                raise outcome.error
            denoised.append(outcome)
        slot, layer = history().slot(tracer.scene), tracer.layer.name
        for each in denoised:
            for warning in each.warnings:
                self.render.warn(warning)
            rest: Mapping[str, Any] = each.frame.passes if whole else {}
            slot.copies[layer] = with_copies_of(each, slot.copies.get(layer, {}))
            for name, image in {**rest, **changes(each, slot.copies[layer])}.items():
                tracer.views[each.frame.view].write(name, image)
        self._replaced[tracer.scene] += replaced_names(denoised)
        slot.subpixels[layer] = {each.frame.view: each.frame.subpixels for each in denoised}


def _trace(tracer: Tracer, number: int | None = None) -> "list[Frame]":
    """A frame for each view. Those of a given number are copies, which outlast the next trace."""
    from ...denoise_core.filter.subpixels import PixelFilter
    from ..cycles.noisy import frames_of
    from ..cycles.result import result_of
    from .subpixels import trace_subpixels

    scene, layer = tracer.scene, tracer.layer.name
    if number is not None:
        tracer.visit(number)
    overrides = _overrides(tracer, **({} if number is None else {"use_animated_seed": True}))
    selection, panorama = layer_passes(scene)[layer], view.is_panorama(scene)
    if _splits_pixels(tracer):
        pixel_filter = PixelFilter.of(_subpixel_options(scene)).wrapping(panorama)
        subpixels = trace_subpixels(tracer, overrides, pixel_filter)
    else:
        subpixels = {}
        tracer.trace(overrides)
    _progress(tracer.engine, 0)
    tracer.engine.update_stats("", "Denoising with Quell")
    frames = frames_of(result_of(tracer.engine), layer, scene.frame_current, panorama, selection)
    frames = [replace(frame, subpixels=subpixels.get(frame.view)) for frame in frames]
    return frames if number is None else [replace(f, passes=dict(f.passes)) for f in frames]


def _splits_pixels(tracer: Tracer) -> bool:
    scene = tracer.scene
    return scene.quell.subpixels > 1 and tracer.can_repeat and not sampling.obstacle(scene)


def _subpixel_options(scene: Any) -> Options:
    width = round(sampling.filter_width(scene), 6)
    return replace(scene_options(scene), subpixels=scene.quell.subpixels, filter_width=width)


def _overrides(tracer: Tracer, **more: bool) -> Overrides:
    """Cycles' own denoiser is skipped, unless it has a noisy pass to fill."""
    own_denoiser = {"use_denoising": NOISY in next(iter(tracer.views.values()))}
    return Overrides({**own_denoiser, **_CHEAPEST, **more}, own_denoiser)


def _progress(engine: Any, fraction: float) -> None:
    if is_cancelled(engine):
        raise Cancelled
    engine.update_progress(fraction)


def _is_drawn_over(depsgraph: Any) -> bool:
    """Whether Blender adds strokes or text to the combined pass after Cycles is done."""
    render = depsgraph.scene.render
    pencils = (each.id_type.startswith("GREASEPENCIL") for each in depsgraph.ids)
    return render.use_freestyle or render.use_stamp or any(pencils)


steps = (EveryRender,)
