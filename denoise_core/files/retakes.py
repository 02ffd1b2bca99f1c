"""Retakes: frames that were traced again on purpose after an edit, while the others stay.

An interrupted job leaves the same mix of old and new trace files. So a retake leaves a mark for
each of its frames, with the state of the scene that it was asked for in.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .atomic import replacing


class Retakes:
    def __init__(self, traces: Path, scene: str) -> None:
        """`scene` is the first word of its trace files' names."""
        self.folder = traces / ".retakes" / scene

    def mark(self, frames: Iterable[int], state: str) -> None:
        for frame in frames:
            with replacing(self.folder / f"{frame}.state") as partial:
                partial.write_text(state)

    def states(self) -> dict[int, str]:
        """By frame."""
        found = {}
        for path in self.folder.glob("*.state"):
            with suppress(OSError, ValueError):
                found[int(path.stem)] = path.read_text()
        return found

    def end(self) -> None:
        """From now on, all frames have to be from one state again."""
        shutil.rmtree(self.folder, ignore_errors=True)
