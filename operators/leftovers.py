"""Removing the temporary folders of farm tasks that were killed.

Blender removes its own only when it exits in order. So each Blender without a window locks a file
in its folder, and the next one to render on that machine removes the folders that nobody holds.
"""

import shutil
import socket
from contextlib import suppress
from pathlib import Path
from typing import IO

import bpy

from .locks import locked

_held: dict[Path, IO[bytes] | None] = {}


def _sweep(*_: object) -> None:
    # The lock file is named after the host, as a shared disk may not show other machines' locks.
    mark = Path(bpy.app.tempdir, f"quell-{bpy.path.clean_name(socket.gethostname())}.lock")
    if not bpy.app.background or mark in _held or not mark.parent.name.startswith("blender_"):
        return
    with suppress(OSError):
        if own := _held.setdefault(mark, locked(mark)):
            # An empty file is never swept, since its owner may not have locked it yet.
            own.write(b"Locked while Blender runs")
            own.flush()
    for other in mark.parents[1].glob(f"blender_*/{mark.name}"):
        with suppress(OSError):
            if other != mark and other.stat().st_size and (lock := locked(other)):
                lock.close()
                shutil.rmtree(other.parent)


def unregister() -> None:
    """Empty and release the lock file, so that no other Blender takes the folder for abandoned."""
    while _held:
        if lock := _held.popitem()[1]:
            with suppress(OSError), lock:
                lock.truncate(0)


handlers = {"render_init": _sweep}
