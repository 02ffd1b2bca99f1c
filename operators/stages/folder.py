"""Where a shot's trace files are, and how much room they take."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import bpy

from ..cycles import view
from ..cycles.passes import GUIDES, NOISY, is_denoised
from ..render.frames import shot_of
from ..render.scale import choose

if TYPE_CHECKING:
    from ...denoise_core.files.traces import TraceNote

# For a channel of a subpixel. `python -m benchmarks.stages` sets it beside real files.
_BYTES = 1.1


class TraceFolder:
    def __init__(self, scene: Any) -> None:
        """By default it is named after the output, which no two shots share."""
        own = scene.quell.traces.strip()
        self.path = Path(
            bpy.path.abspath(own) if own else _output_stem(scene) + "traces"
        ).absolute()
        self.layers = [layer.name for layer in scene.view_layers if layer.use]
        self._scene = _as_file_name(scene.name)

    def file(self, layer: str, frame: int) -> Path:
        return self.path / f"{self._scene}.{_as_file_name(layer)}.{frame:04d}.exr"

    def note(self, layer: str, frame: int) -> "TraceNote | None":
        """None if there is no trace file that can be read."""
        from ...denoise_core.files.traces import peek_note

        return peek_note(self.file(layer, frame))


def shot_bytes(scene: Any) -> float:
    """Roughly: it depends on the noise."""
    from cycles.engine import list_render_passes  # type: ignore[import-not-found]

    def channels(layer: Any) -> float:
        passes = {name: len(letters) for name, letters, _ in list_render_passes(scene, layer)}
        passes |= dict.fromkeys(GUIDES, 3) | {NOISY: 0}
        scale = choose(scene, layer).scale if is_denoised(scene, layer) else 1
        return float(scale**2 * sum(passes.values()))

    pixels = math.prod(each.stop - each.start for each in view.region(scene))
    shot, radius = shot_of(scene), scene.quell.temporal
    frames = min(len(shot) * (2 * radius + 1), shot.stop - shot.start + 2 * radius)
    layers = sum(channels(layer) for layer in scene.view_layers if layer.use)
    return float(_BYTES * layers * pixels * len(view.view_names(scene)) * frames)


def _output_stem(scene: Any) -> str:
    """What comes before a frame's number, whatever the format."""
    if scene.render.is_movie_format:
        return re.sub(r"(\d+-\d+)?(\.\w+)?$", "", scene.render.frame_path())
    return view.output_pattern(scene)[0]


def _as_file_name(name: str) -> str:
    """Without a path's separators, and different for different names."""
    return re.sub(r"[^\w -]", lambda found: quote(found[0], "").replace(".", "%2E"), name)
