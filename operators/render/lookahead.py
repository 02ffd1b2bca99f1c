"""Temporal denoising while an animation renders, by tracing a few frames ahead of Blender.

Each frame is traced once, and waits until it has left the window. Neighbours beyond the frame range
are traced too, so a frame comes out the same whichever range it was rendered in.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bpy.types import Depsgraph

from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.temporal.window import Window, WindowFrame
from ..cycles.render import RefusedError
from ..cycles.scripted import state_of
from ..cycles.tracer import Overrides, Tracer
from .simulations import unbaked
from .trace import trace_layer, without_denoiser

_MATTES = ("object", "material", "asset")


@dataclass(frozen=True)
class _Traced:
    views: list[WindowFrame]
    matte_names: frozenset[tuple[str, ...]]
    """Whatever Cryptomatte's manifests list, if there are any."""


class Lookahead:
    """One view layer's frames, which last from one of Blender's frames to the next."""

    def __init__(self, radius: int) -> None:
        self.radius = radius
        self._frames: dict[int, _Traced] = {}
        self._states: dict[int, int | None] = {}

    def windows(self, tracer: Tracer, number: int) -> list[Window]:
        """One for each view."""
        numbers = range(number - self.radius, number + self.radius + 1)
        self.trace(tracer, number, numbers)
        tracks = zip(*(self._frames[each].views for each in numbers), strict=True)
        return [
            Window.around(number, dict(zip(numbers, track, strict=True)), self.radius)
            for track in tracks
        ]

    def trace(self, tracer: Tracer, number: int, numbers: Sequence[int]) -> None:
        """Have these frames and no others, for the one that Blender is at."""
        if self.radius and (obstacle := unbaked(tracer.scene)):
            raise RefusedError(obstacle)
        self._frames = {n: self._frames[n] for n in numbers if n in self._frames}
        self._states = {n: self._states[n] for n in numbers if n in self._states}
        self._check_state(tracer)
        for each in numbers:
            self.buffers(tracer, each)
        self._restore_manifests(tracer, number)
        tracer.go_back()
        self._check_state(tracer)

    def buffers(self, tracer: Tracer, number: int) -> list[RenderBuffers]:
        """The caller has to `go_back`."""
        if number not in self._frames:
            tracer.visit(number)
            self._check_state(tracer)
            views = trace_layer(tracer, self.radius)
            has_mattes = any(getattr(tracer.layer, f"use_pass_cryptomatte_{n}") for n in _MATTES)
            names = _matte_names(tracer.depsgraph) if has_mattes else frozenset()
            self._frames[number] = _Traced(list(map(WindowFrame, views)), names)
        return [each.buffers for each in self._frames[number].views]

    def _check_state(self, tracer: Tracer) -> None:
        number, state = tracer.scene.frame_current, self.radius and state_of(tracer.depsgraph)
        if self._states.setdefault(number, state) != state:
            raise RefusedError(
                f"A handler sets frame {number} up differently each time, and Temporal comes to a "
                "frame twice. Have it go by scene.frame_current alone, or set Temporal to 0."
            )

    def _restore_manifests(self, tracer: Tracer, number: int) -> None:
        """A manifest cannot be read back, only made again by a trace."""
        latest = frozenset() if tracer.traced is None else self._frames[tracer.traced].matte_names
        if latest != self._frames[number].matte_names:
            tracer.visit(number)
            overrides = without_denoiser(tracer)
            one_sample = {**overrides.scene, "samples": 1, "use_layer_samples": "IGNORE"}
            tracer.trace(Overrides(one_sample, overrides.layer))


def _matte_names(depsgraph: Depsgraph) -> frozenset[tuple[str, ...]]:
    materials: dict[tuple[str, str], tuple[str, ...]] = {}
    for thing in filter(None, (instance.object for instance in depsgraph.object_instances)):
        if (key := (thing.name, thing.data.name if thing.data else "")) not in materials:
            materials[key] = tuple(slot.name for slot in thing.material_slots)
    return frozenset((name, *slots) for (name, _), slots in materials.items())
