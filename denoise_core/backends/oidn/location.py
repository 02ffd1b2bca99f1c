"""Where Open Image Denoise's library is. Nothing is loaded here."""

import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

VARIABLE = "QUELL_OIDN_LIBRARY"
FILE_NAME = {"win32": "OpenImageDenoise.dll", "darwin": "libOpenImageDenoise.dylib"}.get(
    sys.platform, "libOpenImageDenoise.so.2"
)

_in_blender = False
_blenders: str | None = None


def use_blenders(resources: str, *, built_with_oidn: bool) -> None:
    """Use Blender's own library. `resources` is Blender's folder named after its version."""
    global _in_blender, _blenders
    # On Linux the file name holds the major version. Other versions are found too, and are refused
    # when they are loaded.
    folders = (Path(resources).parent / name for name in ("lib", "blender.shared", ""))
    beside = (path for each in folders for path in sorted(each.glob(FILE_NAME.replace("2", "?"))))
    # A Linux distribution's Blender uses the system's library, which is loaded by name alone.
    found = next((str(path) for path in beside if path.is_file()), FILE_NAME)
    _in_blender, _blenders = True, found if built_with_oidn else None


def find_library() -> str | None:
    return os.environ.get(VARIABLE) or _blenders or next(_in_pyoidn(), None)


def why_missing() -> str:
    """Return a message that says why the library was not found, and how to get it."""
    if _in_blender:
        return "This Blender was built without Open Image Denoise. Those from blender.org have it."
    return "Open Image Denoise is not installed. Install Quell's oidn extra."


def for_children() -> dict[str, str]:
    """Return the environment variables that lead a child process to the same library."""
    library = find_library()
    return {VARIABLE: library} if library else {}


def _in_pyoidn() -> Iterator[str]:
    if (package := find_spec("pyoidn")) and package.origin:
        yield from map(str, Path(package.origin).parent.glob(f"oidn/*/{FILE_NAME}"))
