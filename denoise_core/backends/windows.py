"""What loading a DLL takes on Windows."""

import hashlib
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

from .. import cache


def to_load(library: Path) -> Path:
    """Return the path to load a library from: on Windows a copy in the cache, if one can be made.

    A loaded DLL cannot be deleted, so Blender could otherwise neither update nor remove the add-on.
    """
    if platform.system() == "Windows":
        content = library.read_bytes()
        name = f"{hashlib.sha256(content).hexdigest()[:16]}-{library.name}"
        copy = cache.folder().absolute() / "kernels" / name
        with suppress(OSError):
            if not (copy.exists() and copy.read_bytes() == content):
                cache.write_whole(copy, content)
            return copy
    return library


def expose_dlls(*folders: Path) -> None:
    """Let Windows find the DLLs in these folders, and the C++ runtime that Blender brings.

    blender.exe finds its DLLs through a manifest, which its Python in a child process lacks. On
    other systems this does nothing.
    """
    if sys.platform == "win32":
        # Blender's Python lies in <Blender>/<version>/python.
        for folder in (Path(sys.prefix).parent.parent / "blender.crt", *folders):
            if folder.is_absolute() and folder.is_dir():
                # Python's loader searches the added directories, and plain LoadLibraryW the PATH.
                os.add_dll_directory(str(folder))
                os.environ["PATH"] = os.pathsep.join([str(folder), os.environ.get("PATH", "")])
