"""Filling NaN and Inf from their neighbours, before one of them can spoil a whole picture."""

from collections.abc import Collection, Mapping

import numpy as np

from ..backends.host import HOST
from ..backends.protocol import Image, Memory
from ..errors import QuellError
from ..monitor import Monitor
from .arrays import Array
from .regions import NEIGHBOURS, Mask, nearest, patches, spread

_SILENT = Monitor(warn=lambda warning: None)
HALF_MAX = 65504


def upload_repaired(
    memory: Memory,
    arrays: Mapping[str, Array],
    monitor: Monitor,
    vital: str | None = None,
    light: Collection[str] = (),
) -> tuple[list[Image], Mask | None]:
    """Upload the arrays, and fill their NaN and Inf values from the neighbouring pixels.

    Return the images, and a mask of the pixels that were bad in any of them, or None. The keys name
    the arrays in warnings. It is an error if most of the `vital` array is bad. In the arrays listed
    in `light`, an infinite patch is a lamp that overflowed half floats, and stays bright.
    """
    images = [memory.upload(array) for array in arrays.values()]
    bad = None
    for index, (name, is_finite) in enumerate(zip(arrays, memory.are_finite(images), strict=True)):
        if is_finite:
            continue
        finite = np.isfinite(images[index])
        spoiled: Mask = ~finite.all(axis=2, keepdims=True)
        count, bad = int(spoiled.sum()), spoiled if bad is None else bad | spoiled
        if name == vital and 2 * int((~finite[..., :3].all(axis=2)).sum()) > spoiled.size:
            raise QuellError(
                f"Most of the {name} is NaN or Inf ({count} of {spoiled.size} pixels), so there "
                "is no picture to denoise. Render it again."
            )
        image = np.where(finite, images[index], np.float32(np.nan))
        if name in light:
            brightest = np.maximum(np.where(finite, image, 0).max(), HALF_MAX)
            image = np.where(_overflowed(images[index]), brightest, image)
        if count := int(np.isnan(image).any(axis=2).sum()):
            pixels = "1 pixel" if count == 1 else f"{count} pixels"
            monitor.warn(f"Filled {pixels} with NaN or Inf in the {name} from the neighbours.")
        images[index] = image
        for channel in range(image.shape[2]):
            _fill(image[..., channel])
    return images, bad


def repaired(
    array: Array, name: str = "", monitor: Monitor = _SILENT, *, is_light: bool = True
) -> Image:
    """Return the array in main memory with NaN and Inf filled. It is copied only if need be."""
    return upload_repaired(HOST, {name: array}, monitor, light=[name] * is_light)[0][0]


def _overflowed(image: Image) -> Mask:
    """Find infinite light that lies in patches of three pixels or more."""
    infinite = image == np.inf
    infinite[..., 3:] = False
    return patches(infinite)


def _fill(channel: Image) -> None:
    """Give the rim of each hole the median of its neighbours, and the inside the rim's values."""
    holes = np.isnan(channel)
    if holes.all():
        channel[...] = 0
    elif holes.any():
        rows, columns = np.nonzero(holes & spread(~holes, 1))
        padded = np.pad(channel, 1, constant_values=np.nan)
        around = [padded[rows + 1 + down, columns + 1 + right] for down, right in NEIGHBOURS]
        channel[rows, columns] = np.nanmedian(np.stack(around).astype(np.float64), axis=0)
        if (holes := np.isnan(channel)).any():
            channel[holes] = channel.ravel()[nearest(~holes)[holes]]
