"""Finding CuPy and NVIDIA's libraries. Only `open_…` loads anything."""

import ctypes
import os
import re
import sys
from functools import cache
from importlib import import_module, util
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from ....cache import writable_folder
from ...protocol import FaultError
from ...windows import expose_dlls
from . import VARIABLE

INSTALL = (
    "Install Quell's cuda12 or cuda13 extra, whichever CUDA version nvidia-smi shows; "
    "in Blender, install GPU support in the add-on's preferences."
)

_DISTRIBUTIONS = (
    "cupy",
    "nvidia-cuda-nvrtc",
    "nvidia-cuda-runtime",
    "nvidia-cudnn",
    "nvidia-cublas",
)
# The libraries to load, each listed after those that it needs.
_FOR_CUPY = ("cudart", "nvrtc-builtins", "nvrtc")
_FOR_CUDNN = (
    *("cublasLt", "cublas", "cudnn_graph", "cudnn_ops"),
    *(r"cudnn_(cnn|heuristic|engines_\w+)", "cudnn"),
)


def has_cupy() -> bool:
    return bool(own_folder() or util.find_spec("cupy"))


def own_folder() -> Path | None:
    """Return the folder of GPU libraries that the environment names, if it names one.

    Raise `FaultError` if the folder holds no CuPy for this Python.
    """
    if not os.environ.get(VARIABLE):
        return None
    folder = Path(os.environ[VARIABLE]).expanduser().resolve()
    if not (folder / "cupy").is_dir():
        raise FaultError(
            f"There are no GPU libraries in {folder}. Choose the folder that holds "
            "'cupy' and 'nvidia', or install GPU support."
        )
    if not (folder / "cupy" / "_core" / f"core{EXTENSION_SUFFIXES[0]}").is_file():
        raise FaultError(
            f"The GPU libraries in {folder} are for another Python or operating system. "
            "Install GPU support with this version of Blender, on this kind of machine."
        )
    return folder


def versions() -> list[str]:
    """List the installed packages that a result on the GPU depends on, with their versions."""
    from importlib import metadata  # slow to import, and needed only with a GPU

    path = [str(folder)] if (folder := own_folder()) else sys.path
    suffixes = ("", "-cu12", "-cu13", "-cuda12x", "-cuda13x")
    found = [f"numpy {import_module('numpy').__version__}"]
    for name in (stem + suffix for stem in _DISTRIBUTIONS for suffix in suffixes):
        found += [f"{name} {each.version}" for each in metadata.distributions(name=name, path=path)]
    return found


@cache
def open_cupy() -> Any:
    expose_dlls()
    _open_from_wheels(_FOR_CUPY)
    if "cupy" not in sys.modules:  # A CuPy that the caller imported has read its settings already.
        _configure_cupy()
    if folder := own_folder():
        # Outside site-packages, this is the one way to show CuPy the headers that fit this NVRTC.
        for header in folder.glob("nvidia/*/include/cuda_fp16.h"):
            os.environ["CUDA_PATH"] = str(header.parents[1])
        # The folder goes first, since a CuPy from elsewhere may not fit these libraries.
        sys.path.insert(0, str(folder))
    return import_module("cupy")


@cache
def open_cudnn() -> ctypes.CDLL:
    _open_from_wheels(_FOR_CUDNN)
    return ctypes.CDLL("cudnn64_9.dll" if sys.platform == "win32" else "libcudnn.so.9", winmode=0)


def _configure_cupy() -> None:
    # CUB's reductions take many seconds to compile, and Quell's are few and small.
    os.environ.setdefault("CUPY_ACCELERATORS", "")
    # By default CuPy caches its kernels in the home folder, and fails if it cannot.
    if "CUPY_CACHE_DIR" not in os.environ:
        folder = writable_folder("cupy")
        # CuPy needs the folder to exist, even if it caches in memory.
        os.environ["CUPY_CACHE_DIR"] = str(folder or sys.prefix)
        if not folder:
            os.environ["CUPY_CACHE_IN_MEMORY"] = "1"


def _open_from_wheels(names: tuple[str, ...]) -> None:
    """Load these libraries from NVIDIA's wheels.

    CuPy and cuDNN ask for libraries by name, which finds one in a wheel only if it is loaded.
    """
    if folder := own_folder():
        roots = [folder / "nvidia"]
    else:
        package = util.find_spec("nvidia")
        roots = list(map(Path, (package and package.submodule_search_locations) or ()))
    places = ("*/lib/*", "*/bin/**/*")
    files = sorted(file for root in roots for place in places for file in root.glob(place))
    for name in names:
        for file in files:
            if re.fullmatch(rf"lib{name}\.so[.\d]+|{name}64_[\d_]+\.dll", file.name):
                try:
                    ctypes.CDLL(str(file))
                except OSError as error:
                    raise FaultError(f"{file} cannot be loaded ({error}). {INSTALL}") from None
