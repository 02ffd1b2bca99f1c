"""Overwrite and Placeholders, which the trace stage applies to its own files."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from .folder import TraceFolder


class Claims:
    def __init__(self, folder: TraceFolder, settings: Any) -> None:
        self._folder, self._overwrites = folder, settings.use_overwrite
        self._uses_placeholders = settings.use_placeholder
        self._placeholder: Path | None = None

    def take(self, frame: int) -> bool:
        """Whether this process is to trace the frame."""
        if self._overwrites:
            return True
        if all(self._is_there(layer, frame) for layer in self._folder.layers):
            return False
        path = self._folder.file(self._folder.layers[0], frame)
        if self._uses_placeholders:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
                self._placeholder = path
            except OSError:  # Another worker has it, or tracing will say what is wrong.
                return not _is_empty(path)
        return True

    def lacks(self, layer: str, handle: int) -> bool:
        """A frame that was traced for its own sake stays, so that a retake is no more than that."""
        note = self._folder.note(layer, handle)
        return not note or bool(self._overwrites and note.is_handle)

    def release(self) -> None:
        """The placeholder of a frame that came to nothing."""
        if self._placeholder and _is_empty(self._placeholder):
            with suppress(OSError):
                self._placeholder.unlink()

    def _is_there(self, layer: str, frame: int) -> bool:
        note = self._folder.note(layer, frame)
        return not note.is_handle if note else self._folder.file(layer, frame).exists()


def _is_empty(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size
