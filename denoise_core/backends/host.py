"""What the back ends that work in main memory have in common."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .device_arrays import to_host
from .protocol import Image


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
        return [bool(np.isfinite(image).all()) for image in images]


HOST = HostMemory()
