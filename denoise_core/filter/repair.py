"""Filling NaN and Inf from their neighbours, before one of them can spoil a whole picture."""

import numpy as np

from ..backends.host import HostMemory
from ..backends.protocol import Image
from ..monitor import Monitor
from .arrays import Array
from .regions import NEIGHBOURS, nearest, spread


def repaired(array: Array, name: str = "", monitor: Monitor | None = None) -> Image:
    """The array as float32 with only finite values: itself, if it is that already."""
    image = HostMemory().upload(array)
    finite = np.isfinite(image)
    if finite.all():
        return image
    if monitor:
        count = np.count_nonzero(~finite.all(axis=2))
        pixels = "1 pixel" if count == 1 else f"{count} pixels"
        monitor.warn(f"Filled {pixels} with NaN or Inf in the {name} from the neighbours.")
    image = np.where(finite, image, np.float32(np.nan))
    for channel in np.moveaxis(image, 2, 0):
        _fill(channel)
    return image


def _fill(channel: Image) -> None:
    """Give the rim of each hole the median of its neighbours, and the inside the rim's values."""
    holes = np.isnan(channel)
    if holes.all():
        channel[...] = 0
    elif holes.any():
        rows, columns = np.nonzero(holes & spread(~holes, 1))
        padded = np.pad(channel, 1, constant_values=np.nan)
        around = [padded[rows + 1 + down, columns + 1 + right] for down, right in NEIGHBOURS]
        channel[rows, columns] = np.nanmedian(np.array(around, np.float64), axis=0)
        if (holes := np.isnan(channel)).any():
            channel[holes] = channel.ravel()[nearest(~holes)[holes]]
