"""Calling the C loops in the `kernel/` folders, which do what would be too slow in NumPy.

They are built into the CPU kernel. Most take images with adjacent channels, usually four of them.
"""

from collections.abc import Container, Sequence
from ctypes import byref, c_int64

import numpy as np

from ..backends.cpu import abi
from ..backends.cpu.library import instruction_sets, load_kernel
from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from .bands import PIXELS_A_BAND, in_bands

_BANDS_A_THREAD = 4


def fill(
    function: str, threads: int, *arguments: int | Image | list[Image], cost: int = 1
) -> Image:
    """Call the C function `quell_<function>` on bands of rows, to fill the last image it is given.

    Return that image. `cost` is how many pixels' worth of work each of its pixels takes.
    """
    kernel = load_kernel(instruction_sets()[0])
    native, last = getattr(kernel, f"quell_{function}"), arguments[-1]
    result = last[-1] if isinstance(last, list) else last
    assert isinstance(result, np.ndarray)
    converted = list(map(_converted, arguments))
    # These loops make no temporary arrays, so a few large bands spare Python most of its overhead.
    size = result.shape[0], result.shape[1] * cost
    pixels = max(size[0] * size[1] // (_BANDS_A_THREAD * threads), PIXELS_A_BAND)

    def fill_rows(rows: slice) -> None:
        native(c_int64(rows.start), c_int64(rows.stop), *converted)

    in_bands(fill_rows, size, threads, pixels)
    return result


def _converted(argument: int | Image | list[Image]) -> object:
    if isinstance(argument, list):
        return (abi.ImageView * len(argument))(*map(abi.picture, argument))
    return byref(abi.picture(argument)) if isinstance(argument, np.ndarray) else c_int64(argument)


def filtered(
    image: Image, weights: Sequence[float], threads: int, scale: int = 1, wraps: Container[int] = ()
) -> Image:
    """Filter the image with the same weights along both axes, and shrink it `scale` times.

    The axes in `wraps` wrap around, and the others repeat their edges.
    """
    taps = np.array(weights, np.float32).reshape(1, -1, 1)
    result = blank(image, image.shape[2], scale)
    given = scale, 0 in wraps, 1 in wraps, taps, floats(image), result
    return fill("filter", threads, *given, cost=scale)


def mirrored_outwards(image: Image, rows: int, columns: int, threads: int) -> Image:
    if on_device(image):
        return np.pad(image, ((rows, rows), (columns, columns), (0, 0)), "reflect")
    height, width, channels = image.shape
    result = np.empty((height + 2 * rows, width + 2 * columns, channels), np.float32)
    return fill("mirror", threads, floats(image), result)


def blank(like: Image, channels: int = 4, shrink: int = 1) -> Image:
    height, width = (-(-side // shrink) for side in like.shape[:2])
    return np.empty((height, width, channels), np.float32)


def halved(image: Image, threads: int) -> Image:
    return fill("halve", threads, image, blank(image, shrink=2))


def widened(image: Image, threads: int) -> Image:
    """Return a copy with four channels. A single channel is repeated as red, green and blue."""
    return fill("widen", threads, floats(image), blank(image))


def floats(image: Image) -> Image:
    return np.require(image, np.float32, "A")
