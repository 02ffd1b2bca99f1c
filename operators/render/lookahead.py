"""Temporal denoising while an animation renders, by tracing a few frames ahead of Blender.

Each frame is traced once, and waits until it has left the window. Neighbours beyond the frame range
are traced too, so a frame comes out the same whichever range it was rendered in.
"""

from dataclasses import dataclass

from bpy.types import Depsgraph

from ...denoise_core.options import Options
from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.temporal.window import Window, WindowFrame
from ..cycles.tracer import Overrides, Tracer
from .trace import trace_layer, without_denoiser

_MATTES = ("object", "material", "asset")


@dataclass(frozen=True)
class _Traced:
    views: list[WindowFrame]
    matte_names: frozenset[tuple[str, ...]]
    """Whatever Cryptomatte's manifests list, if there are any."""


class Lookahead:
    """One view layer's frames, which last from one of Blender's frames to the next."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._frames: dict[int, _Traced] = {}

    def windows(self, tracer: Tracer, number: int) -> list[Window]:
        """One for each view. The caller goes back to the frame with `go_to`."""
        radius = self.options.temporal
        numbers = range(number - radius, number + radius + 1)
        self._frames = {n: self._frames[n] for n in numbers if n in self._frames}
        for each in numbers:
            self.buffers(tracer, each)
        self._restore_manifests(tracer, number)
        tracks = zip(*(self._frames[each].views for each in numbers), strict=True)
        return [
            Window.around(number, dict(zip(numbers, track, strict=True)), radius)
            for track in tracks
        ]

    def buffers(self, tracer: Tracer, number: int) -> list[RenderBuffers]:
        if number not in self._frames:
            tracer.visit(number)
            views = trace_layer(tracer, self.options.temporal)
            has_mattes = any(getattr(tracer.layer, f"use_pass_cryptomatte_{n}") for n in _MATTES)
            names = _matte_names(tracer.depsgraph) if has_mattes else frozenset()
            self._frames[number] = _Traced(list(map(WindowFrame, views)), names)
        return [each.buffers for each in self._frames[number].views]

    def _restore_manifests(self, tracer: Tracer, number: int) -> None:
        """A manifest cannot be read back, only made again by a trace."""
        latest = self._frames[number if tracer.traced is None else tracer.traced]
        if latest.matte_names != self._frames[number].matte_names:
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
