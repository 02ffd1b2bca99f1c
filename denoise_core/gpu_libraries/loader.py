"""Makes a folder that pip has filled usable in this process."""

import ctypes
import os
import re
import sys
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from ..errors import QuellError

VARIABLE = "QUELL_GPU_LIBRARIES"

# Each comes after those that it needs.
_NATIVE = (
    "cudart",
    "nvrtc-builtins",
    "nvrtc",
    "cublasLt",
    "cublas",
    "cudnn_graph",
    "cudnn_ops",
    r"cudnn_(cnn|heuristic|engines_\w+)",
    "cudnn",
)


def load(folder: str | os.PathLike[str] | None = None) -> None:
    """Use the libraries in `folder`, or else in the one that QUELL_GPU_LIBRARIES names, if any.

    Call this before CuPy is imported. Child processes inherit the choice.
    """
    if named := folder or os.environ.get(VARIABLE):
        path = Path(named).expanduser().resolve()
        _load_once(path)
        if folder:
            os.environ[VARIABLE] = str(path)


def _check(folder: Path) -> None:
    """Refuse a folder that holds no CuPy for this Python."""
    if not (folder / "cupy").is_dir():
        raise QuellError(
            f"There are no GPU libraries in {folder}. Choose the folder that holds "
            "'cupy' and 'nvidia', or install GPU support."
        )
    if not (folder / "cupy" / "_core" / f"core{EXTENSION_SUFFIXES[0]}").is_file():
        raise QuellError(
            f"The GPU libraries in {folder} are for another Python or operating system. "
            "Install GPU support with this version of Blender, on this kind of machine."
        )


@cache
def _load_once(folder: Path) -> None:
    _check(folder)
    # CuPy and cuDNN open these by name, which finds a library that is loaded already.
    files = sorted([*folder.glob("nvidia/*/lib/*"), *folder.glob("nvidia/*/bin/**/*")])
    for name in _NATIVE:
        for file in files:
            if re.fullmatch(rf"lib{name}\.so[.\d]+|{name}64_[\d_]+\.dll", file.name):
                _open(file)
    # Outside site-packages, this is the one way to show CuPy the headers that fit this NVRTC.
    for header in folder.glob("nvidia/*/include/cuda_fp16.h"):
        os.environ["CUDA_PATH"] = str(header.parents[1])
    # First, since a CuPy from elsewhere may not fit these libraries.
    sys.path.insert(0, str(folder))


def _open(library: Path) -> None:
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        raise QuellError(
            f"{library} cannot be loaded ({error}). Install GPU support again."
        ) from None
