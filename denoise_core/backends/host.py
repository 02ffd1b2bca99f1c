"""What the back ends that work in main memory have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .protocol import Image


class HostMemory:
    def upload(self, array: NDArray[Any]) -> Image:
        with np.errstate(over="ignore"):
            return np.require(array, np.float32, ["ALIGNED", "ENSUREARRAY"])

    def empty(self, shape: tuple[int, ...]) -> Image:
        return np.empty(shape, np.float32)

    def download(self, image: Image) -> Image:
        return image

    def memory_available(self) -> int:
        return 2_000_000_000
