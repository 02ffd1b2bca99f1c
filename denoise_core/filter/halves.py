"""Reading and writing pictures that may be stored in half floats."""

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from .arrays import Array
from .native import blank, fill


def as_floats(image: Array, threads: int = 1) -> Image:
    """Itself, if it is that already."""
    if _is_half(image):
        return fill("from_halves", threads, image, blank(image, image.shape[2]))
    return image.astype(np.float32, copy=False)


def halves_as_floats(array: Array, threads: int) -> Array:
    """Any other array stays as it is."""
    return as_floats(array, threads) if _is_half(array) else array


def store(target: Array, values: Image, threads: int = 1) -> Array:
    """So that no bright pixel overflows half floats. Gives the target."""
    if _is_half(target) and values.shape == target.shape:
        return fill("to_halves", threads, np.require(values, np.float32, "A"), target)
    limit = float(np.finfo(target.dtype).max)
    target[...] = values if target.itemsize >= values.itemsize else values.clip(-limit, limit)
    return target


def _is_half(image: Array) -> bool:
    return not on_device(image) and image.dtype == np.float16 and image.flags.aligned
