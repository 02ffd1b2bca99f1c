"""Denoising one view layer straight after Cycles has traced it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...denoise_core.errors import Cancelled
from ...denoise_core.filter.arrays import Array
from ...denoise_core.options import Options
from ...denoise_core.passes.frame import Denoised, Failed, Frame
from ...denoise_core.passes.stream import denoise_frames
from ...ui.properties import scene_options
from .. import session
from . import noisy, run, view
from .result import result_of
from .shot import Shot, unbaked_simulations
from .tracer import Tracer, keeps_depsgraph

Outcomes = list[Denoised | Failed]


@dataclass(frozen=True)
class LayerJob:
    tracer: Tracer
    scene: Any
    warn: Callable[[str], None]

    def run(self) -> None:
        """If it raises anything but `Cancelled`, the result holds the noisy frame."""
        engine, ongoing = self.tracer.engine, run.of(self.scene)
        radius = self.scene.quell.temporal
        if radius and engine.is_animation and ongoing and keeps_depsgraph(engine):
            self._steady(ongoing.shots)
        else:
            if radius and (engine.is_animation or run.serves_another(self.scene)):
                self.warn(f'"{self.scene.name}" is steadied only when it is the scene rendered.')
            self.tracer.trace()
            self._alone()

    def _alone(self) -> None:
        self._progress(0)
        self.tracer.engine.update_stats("", "Denoising with Quell")
        options = replace(self._options(), temporal=0)
        runner, start = session.runner(options), time.perf_counter()
        self._write(list(denoise_frames(runner, options, self._frames(), self._progress)))
        self.tracer.engine.update_stats("", session.summarise(runner, time.perf_counter() - start))

    def _steady(self, shots: dict[str, Shot]) -> None:
        tracer, number = self.tracer, self.scene.frame_current
        try:
            views = result_of(tracer.engine)[tracer.layer]
            outcomes = self._shot(shots, number).advance(
                number, len(views), self._trace_frame, self._progress
            )
            self._write(outcomes, whole=True)
            tracer.engine.update_stats("", session.summarise(session.runner(self._options())))
        except Exception as error:
            if shot := shots.pop(tracer.layer, None):
                shot.close()
            if tracer.traced != number and not isinstance(error, Cancelled):
                tracer.trace_frame(number)
            raise
        finally:
            tracer.engine.frame_set(number, 0)

    def _shot(self, shots: dict[str, Shot], number: int) -> Shot:
        options, layer = self._options(), self.tracer.layer
        if layer in shots and not shots[layer].reaches(number, options):
            shots.pop(layer).close()
        if layer not in shots:
            shots[layer] = Shot(session.runner(options), options, number)
            if names := unbaked_simulations(self.tracer.depsgraph):
                self.warn(
                    f"Bake the simulations of {', '.join(names)} first: a temporal radius "
                    "visits frames out of order, and they may come out wrong."
                )
        return shots[layer]

    def _trace_frame(self, number: int) -> list[Frame]:
        self.tracer.trace_frame(number)
        self._progress(0)
        self.tracer.engine.update_stats("", "Denoising with Quell")
        return [replace(frame, passes=dict(frame.passes)) for frame in self._frames()]

    def _frames(self) -> list[Frame]:
        result, layer = result_of(self.tracer.engine), self.tracer.layer
        return noisy.frames_of(
            result, layer, self.scene.frame_current, view.is_panorama(self.scene)
        )

    def _write(self, outcomes: Outcomes, whole: bool = False) -> None:
        """`whole`: the result holds another frame, so every pass has to be written."""
        writes: dict[str, Mapping[str, Array]] = {}
        for outcome in outcomes:
            if isinstance(outcome, Failed):
                raise outcome.error
            for warning in outcome.warnings:
                self.warn(warning)
            rest = outcome.frame.passes if whole else {}
            writes[outcome.frame.view] = {**rest, **noisy.changes(outcome)}
        for name, passes in result_of(self.tracer.engine)[self.tracer.layer].items():
            for pass_name, image in writes[name].items():
                passes.write(pass_name, image)

    def _options(self) -> Options:
        return session.options(self.scene, **scene_options(self.scene))

    def _progress(self, fraction: float) -> None:
        if self.tracer.engine.test_break():
            raise Cancelled
        self.tracer.engine.update_progress(fraction)
