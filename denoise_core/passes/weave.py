"""Weaving traces, each with one subpixel of every pixel, into passes of N times the size."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Container, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from itertools import product
from typing import IO, Any

import numpy as np

from ..filter.arrays import Array
from . import names
from .buffers import LazyPasses
from .stored import StoredPass, Subpixel, enlarged_blank, place

MEMORY_BUDGET = 2_600_000_000
"""The bytes that all weaves together may keep in memory: a window of five 1080p frames at 2 x 2."""

# The size in bytes of each weave that is in memory. A weave lives as long as its passes do.
_in_memory: weakref.WeakKeyDictionary["Weave", int] = weakref.WeakKeyDictionary()
_budget_lock = threading.Lock()


class Weave:
    """Collects the traces of one view, in memory if they fit the budget and on disk if not.

    Each trace is written once, to a file without a name, which the system frees however the process
    ends. The first trace stands in for any subpixel that a pass has no trace of.
    """

    def __init__(
        self, folder: str, budget: float, scale: int, size: int, aovs: Container[str] = ()
    ) -> None:
        """Start an empty weave. `size` is the number of bytes in all passes of one trace."""
        self._scale, self._size, self._folder, self._aovs = scale, size, folder, aovs
        self._woven: dict[str, Array] = {}
        self._traces: dict[str, dict[Subpixel, Callable[[], Array]]] = {}
        self._storing: list[Future[None]] = []
        with _budget_lock:  # Trace files are read ahead in another thread.
            self._fits = sum(_in_memory.values()) + size * scale**2 <= min(budget, MEMORY_BUDGET)
            if self._fits:
                _in_memory[self] = size * scale**2

    def add(self, trace: Mapping[str, Array], chosen: Iterable[str], subpixel: Subpixel) -> None:
        """Add the chosen passes of a trace. They are read now, and stored by another thread."""
        self._wait()
        storer = ThreadPoolExecutor(1, "quell")
        self._storing = [storer.submit(self._store, name, trace[name], subpixel) for name in chosen]
        storer.shutdown(wait=False)

    def finish(self) -> Mapping[str, Array]:
        """Return the woven passes. One that has subpixels and lies on disk is a `StoredPass`."""
        self._wait()
        for name, woven in self._woven.items():
            for missing in set(product(range(self._scale), repeat=2)) - self._traces[name].keys():
                place(woven, self._traces[name][0, 0](), missing)
        return LazyPasses({name: partial(self._open, name) for name in self._traces})

    def _open(self, name: str) -> Any:
        if name in self._woven:
            return self._woven[name]
        # Each mapping holds a file descriptor, so it lasts only while the pass is being read.
        traces = {subpixel: read() for subpixel, read in self._traces[name].items()}
        return StoredPass(traces, self._scale) if self._scale > 1 else traces[0, 0]

    def _wait(self) -> None:
        while self._storing:
            self._storing.pop().result()

    def _store(self, name: str, pixels: Array, subpixel: Subpixel) -> None:
        scale, traces = self._scale, self._traces.setdefault(name, {})
        # Motion is measured in pixels, and the woven pass has `scale` times as many.
        if names.is_motion(name) and name not in self._aovs:
            pixels = pixels * scale
        if not self._fits:
            traces[subpixel] = self._on_disk(np.ascontiguousarray(pixels))
        elif scale == 1:
            traces[subpixel] = lambda: pixels
        else:  # The passes are read many times, so in memory it is quicker to weave them at once.
            woven = self._woven.setdefault(name, enlarged_blank(pixels, scale))
            place(woven, pixels, subpixel)
            traces[subpixel] = lambda: woven[subpixel[0] :: scale, subpixel[1] :: scale]

    def _on_disk(self, pixels: Array) -> Callable[[], Array]:
        """Write the pixels to disk, and return a function that reads them again.

        If the disk is too full, they stay in memory.
        """
        # Leave space for Cycles, which keeps all passes of a tiled render in the same folder, and
        # for a moment keeps them twice.
        with suppress(OSError):
            if shutil.disk_usage(self._folder).free - pixels.nbytes >= 2 * self._size:
                start = self._file.seek(0, os.SEEK_END)
                self._file.writelines(row.data for row in pixels)
                if self._file.tell() == start + pixels.nbytes:
                    return partial(np.memmap, self._file, pixels.dtype, "r", start, pixels.shape)
        return lambda: pixels

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115 (closed below)
        weakref.finalize(self, file.close)
        return file
