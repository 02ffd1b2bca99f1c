"""What the back ends that work in main memory have in common."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .device_arrays import to_host
from .protocol import Image

_VALUES_A_BAND = 500_000


class HostMemory:
    is_on_a_card = False

    def working(self) -> AbstractContextManager[object]:
        return nullcontext()

    def upload(self, array: NDArray[Any]) -> Image:
        with np.errstate(over="ignore"):
            return np.require(to_host(array), np.float32, ["ALIGNED", "ENSUREARRAY"])

    def keep(self, owner: object, read: Callable[[], NDArray[Any]]) -> Image:
        return self.upload(read())

    def empty(self, shape: tuple[int, ...]) -> Image:
        return np.empty(shape, np.float32)

    def download(self, image: Image) -> Image:
        return image

    def are_finite(self, images: Sequence[Image]) -> list[bool]:
        return list(map(_is_finite, images))


def _is_finite(image: Image) -> bool:
    """Search the image in bands, whose temporary masks stay in the cache."""
    bands = np.array_split(image, image.size // _VALUES_A_BAND + 1)
    return all(np.isfinite(band).all() for band in bands)


HOST = HostMemory()
