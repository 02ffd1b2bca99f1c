"""Calling the loops in `kernel/`, which are too slow in NumPy and are built into the CPU kernel.

Their images have adjacent channels, and most have four of them or, for warp fields and motion, two.
"""

from ctypes import byref, c_int64

import numpy as np

from ..backends.cpu import abi
from ..backends.cpu.library import load_kernel
from ..backends.protocol import Image
from ..filter.bands import in_bands


def fill(function: str, threads: int, *arguments: int | Image, cost: int = 1) -> Image:
    """Have a function fill its last image, each pixel of which is `cost` pixels' worth of work."""
    # One build for all processors, so that they find the same motion.
    native, result = getattr(load_kernel("portable"), f"quell_{function}"), arguments[-1]
    assert isinstance(result, np.ndarray)
    converted = [
        byref(abi.picture(each)) if isinstance(each, np.ndarray) else c_int64(each)
        for each in arguments
    ]
    size = result.shape[0], result.shape[1] * cost
    in_bands(
        lambda rows: native(c_int64(rows.start), c_int64(rows.stop), *converted), size, threads
    )
    return result


def blank(like: Image, channels: int = 4, shrink: int = 1) -> Image:
    height, width = (-(-side // shrink) for side in like.shape[:2])
    return np.empty((height, width, channels), np.float32)


def halved(image: Image, threads: int) -> Image:
    return fill("halve", threads, image, blank(image, shrink=2))


def widened(image: Image, threads: int) -> Image:
    """A copy with four channels. One channel stands for three."""
    return fill("widen", threads, floats(image), blank(image))


def floats(image: Image) -> Image:
    return np.require(image, np.float32, "A")
