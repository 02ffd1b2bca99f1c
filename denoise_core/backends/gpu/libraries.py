"""Finding CuPy and NVIDIA's libraries. Only `open_…` loads anything."""

import ctypes
import sys
from functools import cache
from importlib import import_module, util
from pathlib import Path
from typing import Any

INSTALL = (
    "Install Quell's cuda12 or cuda13 extra, whichever CUDA version nvidia-smi shows; "
    "in Blender, install GPU support in the add-on's preferences."
)

_WINDOWS = sys.platform == "win32"
_DISTRIBUTIONS = (
    "cupy",
    "nvidia-cuda-nvrtc",
    "nvidia-cuda-runtime",
    "nvidia-cudnn",
    "nvidia-cublas",
)


def has_cupy() -> bool:
    return util.find_spec("cupy") is not None


def versions() -> list[str]:
    """The installed packages that a result on the GPU depends on."""
    from importlib import metadata  # slow to import, and needed only with a GPU

    suffixes = ("", "-cu12", "-cu13", "-cuda12x", "-cuda13x")
    names = ["numpy", *(stem + suffix for stem in _DISTRIBUTIONS for suffix in suffixes)]
    return [
        f"{name} {each.version}" for name in names for each in metadata.distributions(name=name)
    ]


@cache
def open_cupy() -> Any:
    # CuPy 13 asks for NVRTC by name, which does not reach into NVIDIA's wheels.
    _open_from_wheels(
        ("nvrtc-builtins64_???.dll", "nvrtc64_???_0.dll")
        if _WINDOWS
        else ("libnvrtc-builtins.so.*", "libnvrtc.so.*")
    )
    return import_module("cupy")


@cache
def open_cudnn() -> ctypes.CDLL:
    if not _WINDOWS:
        _open_from_wheels(("libcublasLt.so.*", "libcudnn.so.9"))
        return ctypes.CDLL("libcudnn.so.9")
    # There cuDNN does not look for its parts beside itself.
    _open_from_wheels(("cublasLt64_*.dll", "cudnn_graph64_9.dll", "cudnn*64_9.dll"))
    return ctypes.CDLL("cudnn64_9.dll", winmode=0)


def _open_from_wheels(patterns: tuple[str, ...]) -> None:
    """Once a library is loaded, whoever asks for it by name gets it."""
    wheels = util.find_spec("nvidia")
    for pattern in patterns:
        for folder in (wheels and wheels.submodule_search_locations) or ():
            for file in sorted(Path(folder).glob(f"*/{'bin/**' if _WINDOWS else 'lib'}/{pattern}")):
                ctypes.CDLL(str(file))
