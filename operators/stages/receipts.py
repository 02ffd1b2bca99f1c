"""What each frame was finished from, so that with Overwrite off just the stale ones are redone.

Not every format can hold a record, so these receipts lie beside the trace files.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...denoise_core.errors import QuellError
from ...denoise_core.files.record import is_fresh, make_record
from ...denoise_core.files.whole import read_whole_header
from .. import main_thread
from ..cycles import view
from ..cycles.render import Render
from ..overrides import overridden
from ..settings.options import layer_passes, scene_options
from .claims import Claims
from .folder import TraceFolder
from .skipping import Decoy
from .sources import Sources

Takes = dict[str, dict[int, str]]
"""The take of each frame in a temporal window, by view layer and frame."""


class Receipts:
    def __init__(
        self,
        render: Render,
        folder: TraceFolder,
        sources: Sources,
        frames: Sequence[int],
        applied: str,
    ) -> None:
        """`applied` is a digest of the compositor, strokes and output settings."""
        self._render, self._scene, self._folder = render, render.scene, folder
        self._sources, self._waiting, self._applied = sources, list(frames), applied
        settings = render.scene.render
        self._claims = Claims(folder.path, settings)
        self._begun: int | None = None
        self._decoy: Decoy | None = None
        if not (settings.use_overwrite or settings.is_movie_format):
            # Look now: until the first frame begins, the decoy's path replaces the output path.
            skipped = self._next_to_skip()
            self._decoy = Decoy(render)
            self._decoy.skip(skipped)

    def begin(self, frame: int, is_animation: bool) -> None:
        """Write an empty receipt, which marks the frame's output as Quell's own and unfinished."""
        output = self._outputs(frame)[0]
        if not is_animation or self._scene.render.is_movie_format:
            return
        if self._decoy and _size(output) and not self._path(frame).exists():
            raise QuellError(
                f"{output} is there already, but was not finished from these trace files. "
                "Move it away, or turn Overwrite on."
            )
        self._write(frame, "")
        self._begun = frame

    def written(self, frame: int, takes: Takes) -> None:
        if self._decoy:
            self._decoy.move_stills(self._outputs(frame)[0].parent)
        if self._begun == frame:
            record = json.loads(make_record(scene_options(self._scene), (), self._made_from(takes)))
            self._write(frame, json.dumps(record | {"sizes": [*map(_size, self._outputs(frame))]}))
            if self._decoy:
                self._decoy.skip(self._next_to_skip())

    def end(self) -> None:
        self._claims.release()
        if self._decoy:
            self._decoy.remove()

    def _next_to_skip(self) -> list[int]:
        """List the frames to skip, because they are done or another worker has them.

        With Placeholders, stop at the first frame that this worker can claim.
        """
        skipped = []
        while self._waiting:
            frame = self._waiting.pop(0)
            if not self._claims.take(self._path(frame).name) or self._is_done(frame):
                skipped.append(frame)
            elif self._claims.are_used:
                return skipped
        self._claims.release()
        return skipped

    def _is_done(self, frame: int) -> bool:
        """Whether the frame's output is up to date, or is finished and its trace files are gone."""
        if not all(map(_size, self._outputs(frame))):
            return False
        layers = self._scene.view_layers.keys()
        if not any(self._folder.files(each, frame)[0].exists() for each in layers):
            return not self._path(frame).exists() or bool(_size(self._path(frame)))
        with suppress(OSError, ValueError, QuellError):
            record, takes = json.loads(self._path(frame).read_text()), self._sources.takes(frame)
            if record.get("sizes") != [*map(_size, self._outputs(frame))]:
                for each in self._outputs(frame):  # A retouched output stays if it is intact.
                    read_whole_header(each)
            return is_fresh(record, scene_options(self._scene), self._made_from(takes))
        return False

    def _made_from(self, takes: Takes | None) -> object:
        return {"takes": takes, "passes": layer_passes(self._scene), "applied": self._applied}

    def _outputs(self, frame: int) -> list[Path]:
        if view.CAMERA_NAME not in self._scene.render.filepath:
            return _outputs(self._scene, frame)
        return main_thread.call(partial(_outputs_of_its_camera, self._scene, frame))

    def _path(self, frame: int) -> Path:
        name = str(self._outputs(frame)[0])
        with suppress(ValueError):  # The path is relative, as machines mount a share differently.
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


def _outputs_of_its_camera(scene: Any, frame: int) -> list[Path]:
    with overridden(scene, camera=view.camera_at(scene, frame)):
        return _outputs(scene, frame)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
