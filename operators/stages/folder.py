"""Where a shot's trace files are, and how much disk space they take."""

import math
import re
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import bpy

from .. import main_thread
from ..cycles import view
from ..cycles.contents import animated_paths
from ..cycles.passes import GUIDES, NOISY, is_denoised
from ..overrides import overridden
from ..render.frames import shot_of
from ..render.scale import choose

if TYPE_CHECKING:
    from ...denoise_core.files.retakes import Retakes
    from ...denoise_core.files.traces import TraceNote

# The bytes per channel of a subpixel. `python -m benchmarks.stages` compares it with real files.
_BYTES = 1.1


class TraceFolder:
    def __init__(self, scene: Any) -> None:
        self._scene = scene
        self.path = main_thread.call(partial(_path_for_all_cameras, scene))
        self._prefix = _as_file_name(scene.name, bpy.data.scenes.keys())

    @property
    def retakes(self) -> "Retakes":
        from ...denoise_core.files.retakes import Retakes

        return Retakes(self.path, self._prefix)

    def file(self, layer: str, frame: int) -> Path:
        name = _as_file_name(layer, self._scene.view_layers.keys())
        return self.path / f"{self._prefix}.{name}.{frame:04d}.exr"

    def side_file(self, layer: str, frame: int) -> Path:
        """Return the path for a handle whose usual path holds a frame from another scene state."""
        return self.path / ".handles" / self.file(layer, frame).name

    def replaced_file(self, layer: str, frame: int) -> Path:
        """Return the path for a trace that a retake replaced, kept as older frames' neighbour."""
        return self.retakes.folder / self.file(layer, frame).name

    def files(self, layer: str, frame: int) -> list[Path]:
        """List all paths that may hold the frame. It is finished from the first."""
        own, names = self.file(layer, frame), map(_as_file_name, (self._scene.name, layer))
        of_format_1 = own.with_name("{}.{}.{:04d}.exr".format(*names, frame))
        own = of_format_1 if of_format_1 != own and of_format_1.exists() > own.exists() else own
        return [own, self.side_file(layer, frame), self.replaced_file(layer, frame)]

    def note(self, layer: str, frame: int) -> "TraceNote | None":
        """Return the note in the frame's trace file, or None if there is none that can be read."""
        from ...denoise_core.files.traces import peek_note

        return peek_note(self.files(layer, frame)[0])


def traces_path(scene: Any) -> Path:
    """Return the traces folder. The default is named after the output, so shots do not clash."""
    own = scene.quell.traces.strip()
    return Path(bpy.path.abspath(own) if own else _output_stem(scene) + "traces").absolute()


def _path_for_all_cameras(scene: Any) -> Path:
    output, has_cuts = scene.render.filepath, any(each.camera for each in scene.timeline_markers)
    output = output.replace(view.CAMERA_NAME, "cameras") if has_cuts else output
    with overridden(scene.render, filepath=output):
        return traces_path(scene)


def is_keyed(layer: Any) -> bool:
    """Whether the view layer is rendered in some frames only."""
    return layer.path_from_id("use") in animated_paths(layer.id_data)


def shot_bytes(scene: Any) -> float:
    """Estimate the size of the shot's trace files. The true size depends on the noise."""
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
    """Return the part of the output path before the frame number, for images and videos alike."""
    if scene.render.is_movie_format:
        return re.sub(r"(\d+-\d+)?(\.\w+)?$", "", scene.render.frame_path())
    return view.output_pattern(scene)[0]


def _as_file_name(name: str, others: Iterable[str] = ()) -> str:
    """Escape a name for a file name. One that differs from another only in case gets a hash."""
    plain = re.sub(r"[^\w -]", lambda found: quote(found[0], "").replace(".", "%2E"), name)
    has_twin = any(each != name and each.casefold() == name.casefold() for each in others)
    return f"{plain}~{zlib.crc32(name.encode()):08x}" if has_twin else plain
