"""Callers' arrays that already lie on a GPU. CuPy is imported only once one turns up."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import QuellError
from .protocol import Backend, Image

# DLPack's numbers for CUDA memory and CUDA managed memory.
_CUDA_DEVICE_TYPES = (2, 13)


def on_device(value: Any) -> bool:
    return (
        not isinstance(value, np.ndarray)
        and hasattr(value, "__dlpack_device__")
        and value.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES
    )


def as_ndarray(value: Any) -> NDArray[Any]:
    """Return the value as a NumPy array, or as a CuPy array on a GPU, if possible as a view."""
    if not on_device(value):
        return np.asarray(value)
    try:
        cupy = import_module("cupy")
        array: NDArray[Any] = value if isinstance(value, cupy.ndarray) else cupy.from_dlpack(value)
    except ImportError:
        raise TypeError("it is on a GPU, and CuPy is not installed to read it.") from None
    except (BufferError, RuntimeError) as error:
        raise TypeError(str(error)) from None
    return array


def to_host(array: Any) -> NDArray[Any]:
    """Copy an array from a GPU to main memory. Any other array is returned as it is."""
    if on_device(array):
        try:
            array = as_ndarray(array)
        except TypeError as error:
            raise QuellError(f"An array cannot be read: {error}") from None
        array = array.get()
    host: NDArray[Any] = array
    return host


def deliver(backend: Backend, image: Image, like: Any) -> Image:
    """Move an image to where the caller's array `like` lies: main memory, or its GPU."""
    if not on_device(like):
        return backend.download(image) if on_device(image) else image
    with like.device:
        delivered: Image = import_module("cupy").asarray(image)
    return delivered
