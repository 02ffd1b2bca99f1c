"""What each frame was finished from, so that with Overwrite off a retake still gets through.

Not every format can hold a note, so these lie beside the trace files.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..cycles import view
from ..cycles.passes import is_denoised
from ..cycles.render import Render
from ..overrides import overridden
from ..settings.options import layer_passes, scene_settings
from .folder import TraceFolder

Takes = dict[str, list[str | None]]
"""By view layer, those of the frames in a window."""


class Receipts:
    def __init__(self, render: Render, folder: TraceFolder, frames: Iterable[int]) -> None:
        self._render, self._scene, self._folder = render, render.scene, folder
        settings = render.scene.render
        self._keeps = not (settings.use_overwrite or settings.is_movie_format)
        self._decoy: Path | None = None
        self._begun: int | None = None
        there = [each for each in frames if self._keeps and _outputs(self._scene, each)[0].exists()]
        if len(fresh := list(filter(self._is_fresh, there))) < len(there):
            self._skip_only(fresh)

    def begin(self, frame: int, is_animation: bool) -> None:
        """From now on the output counts as Quell's own, and as unfinished."""
        output = _outputs(self._scene, frame)[0]
        if not is_animation or self._scene.render.is_movie_format:
            return
        if self._keeps and _size(output) and not self._path(frame).exists():
            raise QuellError(
                f"{output} is there already, but was not finished from these trace files. "
                "Move it away, or turn Overwrite on."
            )
        self._write(frame, "")
        self._begun = frame

    def written(self, frame: int, takes: Takes) -> None:
        # Blender saves a still where its own copy of the settings says.
        for stray in filter(_size, self._decoy.iterdir() if self._decoy else ()):
            folder = _outputs(self._scene, frame)[0].parent
            folder.mkdir(parents=True, exist_ok=True)
            shutil.move(stray, folder / stray.name)
        if self._begun == frame:
            self._write(frame, self._text(takes))

    def _is_fresh(self, frame: int) -> bool:
        """So is a placeholder, and a frame whose trace files have been cleared away."""
        folder, takes = self._folder, {}
        for name in folder.layers:
            if not (own := folder.note(name, frame)):
                return not folder.file(name, frame).exists()
            is_blended = is_denoised(self._scene, self._scene.view_layers[name])
            numbers = own.window(self._scene.quell.temporal if is_blended else 0)
            takes[name] = [note.take if (note := folder.note(name, n)) else None for n in numbers]
        with suppress(OSError):
            if self._path(frame).read_text() == self._text(takes):
                return True
        return not _size(_outputs(self._scene, frame)[0])

    def _skip_only(self, frames: Iterable[int]) -> None:
        """Blender looks for frames to skip under the path that it has copied, but saves under the
        scene's. So it is given a folder that has an empty file for each of these."""
        self._decoy = Path(tempfile.mkdtemp(dir=bpy.app.tempdir))
        path = f"{self._decoy}{os.sep}{bpy.path.basename(self._scene.render.filepath)}"
        with overridden(self._scene.render, filepath=path):
            for each in (each for frame in frames for each in _outputs(self._scene, frame)):
                each.touch()
        self._render.copy_with(filepath=path)

    def _text(self, takes: Takes) -> str:
        settings = scene_settings(self._scene) | {"passes": layer_passes(self._scene)}
        return json.dumps({"takes": takes, "settings": settings}, sort_keys=True)

    def _path(self, frame: int) -> Path:
        name = str(_outputs(self._scene, frame)[0])
        with suppress(ValueError):  # Machines mount a share in different places.
            name = Path(os.path.relpath(name, self._folder.path)).as_posix()
        return self._folder.path / ".finished" / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]

    def _write(self, frame: int, text: str) -> None:
        try:
            self._path(frame).parent.mkdir(exist_ok=True)
            self._path(frame).write_text(text)
        except OSError as error:
            if self._folder.path.exists():
                self._render.warn(
                    f"Cannot write to {self._folder.path}: {error.strerror}. To finish these "
                    "frames again, turn Overwrite on."
                )


def _outputs(scene: Any, frame: int) -> list[Path]:
    return [
        Path(scene.render.frame_path(frame=frame, view=each)) for each in view.file_views(scene)
    ]


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
