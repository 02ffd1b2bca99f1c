"""Putting a finished file or folder in its place."""

import errno
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 10.0
_PAUSE_SECONDS = 0.1


def move(source: Path, target: Path, check: Callable[[], None] = lambda: None) -> None:
    """Rename `source` to `target`, replacing it. `check` runs before each try, and may raise.

    Windows and its shares refuse while a viewer or a virus scanner has either path open, so the
    move is retried for up to `PATIENCE_SECONDS`.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        check()
        with suppress(PermissionError):
            source.replace(target)
            return
        if time.monotonic() > deadline:
            raise PermissionError(errno.EACCES, "it is protected, or another program has it open")
        time.sleep(_PAUSE_SECONDS)
