"""Retakes: frames that were traced again on purpose after an edit, while the others stay.

An interrupted job leaves the same mix of old and new trace files. To tell the two apart, a retake
leaves a mark for each of its frames, which holds the state of the scene when it was asked for.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .atomic import replacing


class Retakes:
    def __init__(self, traces: Path, scene: str) -> None:
        """Locate a scene's marks. `scene` is its trace files' name up to the first dot."""
        self.folder = traces / ".retakes" / scene

    def mark(self, frames: Iterable[int], state: str) -> None:
        for frame in frames:
            with replacing(self.folder / f"{frame}.state") as partial:
                partial.write_text(state)

    def states(self) -> dict[int, str]:
        """Return the state of the scene that each retaken frame is marked with, by frame."""
        found = {}
        for path in self.folder.glob("*.state"):
            with suppress(OSError, ValueError):
                found[int(path.stem)] = path.read_text()
        return found

    def end(self) -> None:
        """Delete the marks and replaced trace files, so that all frames need one state again."""
        shutil.rmtree(self.folder, ignore_errors=True)
