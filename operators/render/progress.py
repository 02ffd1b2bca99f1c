"""How far a run has come. Cycles' own progress starts again with each trace."""

from collections.abc import Collection
from typing import Any

import bpy

from .. import session
from ..cycles.tracer import Tracer


class Progress:
    def __init__(self, frames: Collection[int]) -> None:
        """`frames` are all that the run will trace."""
        self._frames, self._done = frames, 0.0

    def follow(self, tracer: Tracer) -> None:
        layers = max(sum(layer.use for layer in tracer.scene.view_layers), 1)
        scene, engine = tracer.scene, tracer.engine

        def announce(index: int, count: int) -> None:
            doing = f"Frame {scene.frame_current}, trace {index + 1} of {count}"
            if count > 1 or len(self._frames) > 1:
                tell(engine, doing, min(self._done / len(self._frames), 0.99))
            self._done += 1 / count / layers

        tracer.announce = announce


def tell(engine: Any, doing: str, share: float) -> None:
    """Render managers look for these last words."""
    text = session.per_file(StatusLine).text = f"{doing}. Progress: {share:.0%}"
    engine.update_stats("", text)
    if bpy.app.background:
        print(f"Quell: {text}", flush=True)


class StatusLine:
    text = ""
    """What the status bar shows while a render lasts."""
