"""Weaving traces, each with one subpixel of every pixel, into passes of N times the size."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from ..filter.arrays import Array
from . import names
from .buffers import LazyPasses


class Weave:
    """The passes lie on disk, as long as it or they are referred to: at 4K, each is gigabytes."""

    def __init__(self, scale: int, parent: str) -> None:
        self._scale, self._openers = scale, dict[str, Callable[[], Array]]()
        self._folder = Path(tempfile.mkdtemp(prefix="quell-subpixels-", dir=parent))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    @property
    def passes(self) -> Mapping[str, Array]:
        return LazyPasses({name: partial(self._open, name) for name in self._openers})

    def add(self, trace: Mapping[str, Array], row: int, column: int) -> None:
        """The first trace stands in for those that never come."""
        for name in trace:
            pixels = trace[name] * self._scale if names.is_motion(name) else trace[name]
            if name in self._openers:
                self._open(name)[row :: self._scale, column :: self._scale] = pixels
            else:
                self._openers[name] = self._enlarged(pixels)

    def _open(self, name: str) -> Array:
        return self._openers[name]()

    def _enlarged(self, pixels: Array) -> Callable[[], Array]:
        path, scale = self._folder / str(len(self._openers)), self._scale
        try:  # Plainly, since a mapped file on a full disk would end the process.
            with path.open("wb") as file:
                file.writelines(row.repeat(scale, 0).tobytes() * scale for row in pixels)
        except OSError:
            path.unlink(missing_ok=True)
            in_memory = pixels.repeat(scale, 0).repeat(scale, 1)
            return lambda: in_memory
        height, width, channels = pixels.shape
        return partial(
            np.memmap, path, pixels.dtype, shape=(height * scale, width * scale, channels)
        )
