"""Weaving traces, each with one subpixel of every pixel, into passes of N times the size."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from ..filter.arrays import Array
from . import names
from .buffers import LazyPasses


class Weave:
    """The passes lie on disk, as long as it or they are referred to: at 4K, each is gigabytes.

    Their file has no name, so the system frees it however the process ends.
    """

    def __init__(
        self, scale: int, folder: str, reserve: int = 0, aovs: Container[str] = ()
    ) -> None:
        """Passes that would leave fewer than `reserve` bytes on the disk stay in memory."""
        self._scale, self._folder, self._reserve, self._aovs = scale, folder, reserve, aovs
        self._openers: dict[str, Callable[[], Array]] = {}
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (closed below)
        weakref.finalize(self, self._file.close)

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
        scale, (height, width, channels) = self._scale, pixels.shape
        shape, start = (height * scale, width * scale, channels), self._file.seek(0, os.SEEK_END)
        size = pixels.nbytes * scale**2
        with suppress(OSError):
            if shutil.disk_usage(self._folder).free - size >= self._reserve:
                # It is written first, since a mapped file on a full disk would end the process.
                self._file.writelines(row.repeat(scale, 0).tobytes() * scale for row in pixels)
                if self._file.tell() == start + size:
                    return partial(np.memmap, self._file, pixels.dtype, "r+", start, shape)
        with suppress(OSError):
            self._file.truncate(start)
        in_memory = pixels.repeat(scale, 0).repeat(scale, 1)
        return lambda: in_memory
