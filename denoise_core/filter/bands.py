"""Sharing work on rows among threads. NumPy releases the interpreter's lock inside its loops."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..backends.device_arrays import on_device
from .arrays import Array

Result = TypeVar("Result")

# A band is small enough for its temporary arrays to stay in the cache, and large enough for
# Python's overhead not to matter.
PIXELS_A_BAND = 60_000
# On a GPU each operation costs a kernel launch, so bands are large. They only serve to limit the
# memory that temporary arrays take.
_PIXELS_A_GPU_BAND = 600_000


def in_bands(
    work: Callable[[slice], Result],
    size: tuple[int, ...],
    threads: int,
    pixels: int = PIXELS_A_BAND,
) -> list[Result]:
    """Call `work` with each band of the rows. A band has about so many `pixels`."""
    bands = _bands(size, pixels)
    if threads == 1 or len(bands) == 1:
        return list(map(work, bands))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, bands))


def over_image(
    work: Callable[[slice], Result], image: Array, threads: int, pictures: int = 1
) -> list[Result]:
    """Call `work` with each band of the image's rows, and return the results.

    An image on a GPU is worked on by this thread alone, since no other may queue work there. In
    main memory, the more `pictures` the work reads, the thinner the bands are.
    """
    if on_device(image):
        return [work(band) for band in _bands(image.shape, _PIXELS_A_GPU_BAND)]
    return in_bands(work, (len(image), image.shape[1] * -(-pictures // 4)), threads)


def _bands(size: tuple[int, ...], pixels: int) -> list[slice]:
    height, width = size[:2]
    rows = max(pixels // width // 4, 1) * 4
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]
