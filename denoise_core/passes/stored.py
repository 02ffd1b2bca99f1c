"""A pass of subpixels that is kept as separate traces, and woven when it is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..filter.arrays import Array

Subpixel = tuple[int, ...]
"""A row and a column within the pixel."""


@dataclass(frozen=True, eq=False)
class StoredPass:
    """A pass stored as one trace for each subpixel. It is read like an array, but by whole rows."""

    traces: Mapping[Subpixel, Array]
    scale: int

    @property
    def shape(self) -> tuple[int, int, int]:
        height, width, channels = self.traces[0, 0].shape
        return height * self.scale, width * self.scale, channels

    def __getitem__(self, rows: slice) -> Array:
        scale, (start, stop, _) = self.scale, rows.indices(self.shape[0])
        pixel_rows = slice(start // scale, -(-stop // scale))
        woven = enlarged_blank(self.traces[0, 0][pixel_rows], scale)
        for subpixel in product(range(scale), repeat=2):
            place(woven, self.traces.get(subpixel, self.traces[0, 0])[pixel_rows], subpixel)
        return woven[start % scale :][: stop - start]


def enlarged_blank(trace: Array, scale: int) -> Array:
    height, width, channels = trace.shape
    return np.empty((height * scale, width * scale, channels), trace.dtype)


def place(woven: Array, trace: Array, subpixel: Subpixel) -> None:
    """Copy a trace into its subpixel of every pixel of `woven`.

    It copies whole pixels, which NumPy does several times as fast as single channels.
    """
    scale, pixel = woven.shape[1] // trace.shape[1], f"V{trace.itemsize * trace.shape[2]}"
    woven.view(pixel)[subpixel[0] :: scale, subpixel[1] :: scale] = trace.view(pixel)
