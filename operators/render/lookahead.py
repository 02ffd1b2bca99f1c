"""Temporal denoising while an animation renders, by tracing a few frames ahead of Blender.

Each frame is traced once, and waits until it has left the window. Neighbours beyond the frame range
are traced too, so a frame comes out the same whichever range it was rendered in.
"""

from collections.abc import Callable, Sequence

from bpy.types import Depsgraph

from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.temporal.neighbours import start_comparing
from ...denoise_core.temporal.window import SlidingWindow, Window
from ..cycles.render import RefusedError
from ..cycles.scripted import state_of
from ..cycles.tracer import Overrides, Tracer
from .simulations import unbaked
from .trace import trace_layer, without_denoiser

_MATTES = ("object", "material", "asset")


class Lookahead:
    """The traced frames of one view layer, kept from one of Blender's frames to the next."""

    def __init__(self, radius: int, on_arrival: Callable[[Tracer], None] = lambda _: None) -> None:
        """`on_arrival` is called at each frame that is about to be traced."""
        self.radius, self._on_arrival = radius, on_arrival
        self._frames = SlidingWindow(radius)
        self._states: dict[int, int | None] = {}
        self._matte_names: dict[int | None, frozenset[tuple[str, ...]]] = {}
        """The names in each frame's Cryptomatte manifests, if the layer has any."""

    def windows(self, tracer: Tracer, number: int) -> list[Window]:
        """Trace what this frame needs, and return its temporal window for each view."""
        if tracer.scene.cycles.device == "GPU":  # The processor is idle while a card traces.
            for window in self._frames.windows(number):
                start_comparing(window)
        self.trace(tracer, number, range(number - self.radius, number + self.radius + 1))
        return self._frames.windows(number)

    def trace(self, tracer: Tracer, number: int, numbers: Sequence[int]) -> None:
        """Trace the missing frames of `numbers` and drop all others. Blender is at `number`."""
        if self.radius and (obstacle := unbaked(tracer.scene)):
            raise RefusedError(obstacle)
        self._frames.keep_only(numbers.__contains__)
        self._states = {n: self._states[n] for n in numbers if n in self._states}
        self._matte_names = {n: self._matte_names[n] for n in numbers if n in self._matte_names}
        self._check_state(tracer)
        for each in numbers:
            self.buffers(tracer, each)
        self._restore_manifests(tracer, number)
        tracer.go_back()
        self._check_state(tracer)

    def buffers(self, tracer: Tracer, number: int) -> list[RenderBuffers]:
        """Return a frame's buffers, tracing it if need be. Call `tracer.go_back` afterwards."""
        if number not in self._frames:
            tracer.visit(number)
            self._check_state(tracer)
            self._on_arrival(tracer)
            self._frames.add(*trace_layer(tracer, self.radius))
            if any(getattr(tracer.layer, f"use_pass_cryptomatte_{n}") for n in _MATTES):
                self._matte_names[number] = _matte_names(tracer.depsgraph)
        return self._frames.buffers(number)

    def _check_state(self, tracer: Tracer) -> None:
        number, state = tracer.scene.frame_current, self.radius and state_of(tracer.depsgraph)
        if self._states.setdefault(number, state) != state:
            raise RefusedError(
                f"A handler sets frame {number} up differently each time, and Temporal comes to a "
                "frame twice. Have it go by scene.frame_current alone, or set Temporal to 0."
            )

    def _restore_manifests(self, tracer: Tracer, number: int) -> None:
        """Remake this frame's Cryptomatte manifests with one sample, if the result's differ.

        A manifest cannot be read back, only made again by a trace.
        """
        if self._matte_names.get(tracer.frame_in_result) != self._matte_names.get(number):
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
