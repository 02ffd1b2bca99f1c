"""How far a run has come. Cycles' own progress and sample count start again with each trace."""

from collections.abc import Collection
from typing import Any

import bpy

from .. import session
from ..cycles.passes import layer_samples
from ..cycles.tracer import Tracer

DENOISING_SHARE = 0.2
"""The part of a frame's progress that denoising counts for. Tracing counts for the rest."""


class Progress:
    def __init__(self, traced: Collection[int], denoised: int = 0) -> None:
        """`traced` holds the frames that the run will trace, and `denoised` counts its outputs."""
        self._is_a_shot, self._done = len(traced) > 1, 0.0
        self._total = len(traced) * (1 - DENOISING_SHARE) + denoised * DENOISING_SHARE

    def follow(self, tracer: Tracer) -> None:
        """Report progress at each trace that this tracer makes."""
        scene, engine, layer, layers = tracer.scene, tracer.engine, tracer.layer, _layers(tracer)

        def announce(index: int, count: int) -> None:
            doing = f"Frame {scene.frame_current}, trace {index + 1} of {count}"
            if count > 1:
                doing += f", each with 1/{count} of the {layer_samples(scene, layer)} samples"
            if count > 1 or self._is_a_shot:
                report_progress(engine, doing, min(self._done / self._total, 0.99))
            self._done += (1 - DENOISING_SHARE) / count / layers

        tracer.announce = announce

    def begin_denoising(self, tracer: Tracer) -> None:
        line = session.per_file(StatusLine)
        line.text = f"Frame {tracer.scene.frame_current}, denoising"
        line.share = min(self._done / self._total, 0.99)
        self._done += DENOISING_SHARE / _layers(tracer)


def report_progress(engine: Any, doing: str, share: float) -> None:
    """Show what Quell is doing. Render managers look for the word Progress."""
    line, text = session.per_file(StatusLine), f"{doing}. Progress: {share:.0%}"
    line.text, line.share = doing, share
    engine.update_stats("", text)
    if bpy.app.background:
        print(f"Quell: {text}", flush=True)


def _layers(tracer: Tracer) -> int:
    return max(sum(bool(layer.use) for layer in tracer.scene.view_layers), 1)


class StatusLine:
    """What the status bar shows while a render lasts."""

    text = ""
    share = 0.0
    """How much of the whole run is done."""
