"""Locks on files. The system lifts them when their process ends, even if it is killed."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import IO


def locked(path: Path) -> IO[bytes] | None:
    """Open and lock a file until it is closed. Return None if it is locked already."""
    file = path.open("ab")
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(0)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        with suppress(OSError):
            file.close()
        if isinstance(error, BlockingIOError | PermissionError):
            return None
        raise
    return file
