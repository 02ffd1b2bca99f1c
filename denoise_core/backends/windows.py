"""Helping Windows to find the DLLs that other people's libraries ask for by name."""

import os
import sys
from pathlib import Path


def expose_dlls(*folders: Path) -> None:
    """Those in these folders, and the C++ runtime that Blender brings. Elsewhere it does nothing.

    blender.exe finds its DLLs through a manifest, which its Python in a child process lacks.
    """
    if sys.platform == "win32":
        # That Python lies in <Blender>/<version>/python.
        for folder in (Path(sys.prefix).parent.parent / "blender.crt", *folders):
            if folder.is_absolute() and folder.is_dir():
                # Python's loader searches the first, and a plain LoadLibraryW the second.
                os.add_dll_directory(str(folder))
                os.environ["PATH"] = os.pathsep.join([str(folder), os.environ.get("PATH", "")])
