"""The exact wheels that make up GPU support, for each NumPy and driver."""

import sys
from dataclasses import dataclass

from ....errors import QuellError
from .driver import Driver


@dataclass(frozen=True)
class Pin:
    requirement: str
    linux_megabytes: int
    windows_megabytes: int

    @property
    def megabytes(self) -> int:
        """The size of the download."""
        return self.windows_megabytes if sys.platform == "win32" else self.linux_megabytes


# NVIDIA's wheels, by the major version of CUDA.
NVIDIA = {
    12: (
        Pin("nvidia-cuda-runtime-cu12==12.9.79", 3, 4),
        Pin("nvidia-cuda-nvrtc-cu12==12.9.86", 90, 76),
        Pin("nvidia-cublas-cu12==12.9.1.4", 581, 553),
        Pin("nvidia-cudnn-cu12==9.10.2.21", 707, 693),  # The last for GPUs older than Turing.
    ),
    13: (
        Pin("nvidia-cuda-runtime==13.0.96", 2, 3),
        Pin("nvidia-cuda-nvrtc==13.0.88", 90, 77),
        Pin("nvidia-cublas==13.1.0.3", 423, 404),
        Pin("nvidia-cudnn-cu13==9.19.0.56", 366, 351),
    ),
}

# CuPy's wheels, by the major versions of NumPy and CUDA. Blender 4.5 has NumPy 1, which CuPy 14
# does not take.
_FASTRLOCK, _PATHFINDER = Pin("fastrlock==0.8.4", 0, 0), Pin("cuda-pathfinder==1.10.2", 0, 0)
CUPY = {
    (1, 12): (Pin("cupy-cuda12x==13.6.0", 113, 90), _FASTRLOCK),
    (1, 13): (Pin("cupy-cuda13x==13.6.0", 55, 34), _FASTRLOCK),
    (2, 12): (Pin("cupy-cuda12x==14.2.0", 136, 99), _PATHFINDER),
    (2, 13): (Pin("cupy-cuda13x==14.2.0", 69, 36), _PATHFINDER),
}

_TURING = (7, 5)


@dataclass(frozen=True)
class Release:
    """A complete set of wheels: pip is to add nothing to it, least of all another NumPy."""

    cuda: int
    pins: tuple[Pin, ...]

    @property
    def megabytes(self) -> int:
        """The size of the download."""
        return sum(pin.megabytes for pin in self.pins)

    @property
    def disk_megabytes(self) -> int:
        """The disk space needed while installing, for the wheels and their unpacked files."""
        return 3 * self.megabytes


def choose_release(driver: Driver, numpy_version: str) -> Release:
    """Choose CUDA 13, the smaller download, unless the driver or a GPU is too old for it."""
    if driver.cuda < (12, 0):
        raise QuellError(
            "This NVIDIA driver runs CUDA {}.{}, and Quell needs CUDA 12. ".format(*driver.cuda)
            + "Update the driver to version 528 or later."
        )
    recent = driver.cuda >= (13, 0) and all(gpu.capability >= _TURING for gpu in driver.gpus)
    cuda = 13 if recent else 12
    numpy = 1 if numpy_version.startswith("1.") else 2
    return Release(cuda, CUPY[numpy, cuda] + NVIDIA[cuda])
