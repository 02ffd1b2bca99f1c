"""Reading and writing pictures that may be stored in half floats."""

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from .arrays import Array
from .native import blank, fill


def as_floats(image: Array, threads: int = 1) -> Image:
    """Convert the image to 32-bit floats. One that has them already is not copied."""
    if _is_half(image):
        return fill("from_halves", threads, image, blank(image, image.shape[2]))
    return image.astype(np.float32, copy=False)


def halves_as_floats(array: Array, threads: int) -> Array:
    """Convert half floats in main memory to 32-bit floats. Any other array is returned as it is."""
    return as_floats(array, threads) if _is_half(array) else array


def store(target: Array, values: Image, threads: int = 1) -> Array:
    """Write the values into `target` and return it, clamping any too large for its type."""
    if _is_half(target) and values.shape == target.shape:
        return fill("to_halves", threads, np.require(values, np.float32, "A"), target)
    limit = float(np.finfo(target.dtype).max)
    target[...] = values if target.itemsize >= values.itemsize else values.clip(-limit, limit)
    return target


def _is_half(image: Array) -> bool:
    return not on_device(image) and image.dtype == np.float16 and image.flags.aligned
