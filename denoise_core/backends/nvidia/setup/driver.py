"""What NVIDIA's driver says about this machine. Asking needs no other library."""

import ctypes
import sys
from dataclasses import dataclass

from ....errors import QuellError

_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]


@dataclass(frozen=True)
class Driver:
    cuda: tuple[int, int]
    """The newest CUDA version that the driver runs."""
    gpus: tuple[Gpu, ...]


def find_driver() -> Driver:
    """Return the driver and its GPUs, or raise what is missing as a `QuellError`.

    Asking the driver may take seconds.
    """
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise QuellError(
            "No NVIDIA driver was found. This back end needs an NVIDIA GPU and its driver."
        ) from None

    def call(function: str, *arguments: object) -> None:
        if status := library[function](*arguments):
            raise QuellError(
                f"The NVIDIA driver offers no GPU ({function} gave CUDA error {status}). "
                "See whether nvidia-smi lists one and CUDA_VISIBLE_DEVICES hides it."
            )

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        call(function, ctypes.byref(result), *arguments)
        return result.value

    def describe(index: int) -> Gpu:
        device, name = number("cuDeviceGet", index), ctypes.create_string_buffer(256)
        call("cuDeviceGetName", name, len(name), device)
        major, minor = (number("cuDeviceGetAttribute", a, device) for a in _CAPABILITY_ATTRIBUTES)
        return Gpu(name.value.decode(errors="replace"), (major, minor))

    call("cuInit", 0)
    cuda = divmod(number("cuDriverGetVersion") // 10, 100)
    return Driver(cuda, tuple(map(describe, range(number("cuDeviceGetCount")))))
