"""Weaving traces, each with one subpixel of every pixel, into passes of N times the size."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from ..filter.arrays import Array
from . import names
from .buffers import LazyPasses


class Weave:
    """The passes lie on disk, as long as it or they are referred to: at 4K, each is gigabytes."""

    def __init__(
        self, scale: int, parent: str, reserve: int = 0, aovs: Container[str] = ()
    ) -> None:
        """Passes that would leave fewer than `reserve` bytes on the disk stay in memory."""
        self._scale, self._reserve, self._aovs, self._numbers = scale, reserve, aovs, count()
        self._openers: dict[str, Callable[[], Array]] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="quell-subpixels-", dir=parent))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    @property
    def passes(self) -> Mapping[str, Array]:
        return LazyPasses({name: partial(self._open, name) for name in self._openers})

    def fill(self, trace: Mapping[str, Array], chosen: Iterable[str]) -> None:
        """Have a trace stand for all subpixels, until others come."""
        self._openers |= {name: self._enlarged(self._read(trace, name)) for name in chosen}

    def add(self, trace: Mapping[str, Array], chosen: Iterable[str], row: int, column: int) -> None:
        for name in chosen:
            self._open(name)[row :: self._scale, column :: self._scale] = self._read(trace, name)

    def _read(self, trace: Mapping[str, Array], name: str) -> Array:
        is_in_pixels = names.is_motion(name) and name not in self._aovs
        return trace[name] * self._scale if is_in_pixels else trace[name]

    def _open(self, name: str) -> Array:
        return self._openers[name]()

    def _enlarged(self, pixels: Array) -> Callable[[], Array]:
        path, scale = self._folder / str(next(self._numbers)), self._scale
        height, width, channels = pixels.shape
        shape = height * scale, width * scale, channels
        with suppress(OSError):
            if shutil.disk_usage(self._folder).free - pixels.nbytes * scale**2 >= self._reserve:
                with path.open("wb") as file:  # A mapped file on a full disk would end the process.
                    file.writelines(row.repeat(scale, 0).tobytes() * scale for row in pixels)
                return partial(np.memmap, path, pixels.dtype, shape=shape)
        path.unlink(missing_ok=True)
        in_memory = pixels.repeat(scale, 0).repeat(scale, 1)
        return lambda: in_memory
