"""Giving back the light that subpixels lose to adaptive sampling.

One that has met no rare, bright path stops early, and one that has goes on until that path is
diluted. So a plain mean of subpixels is too dark, where the mean of all their samples is not.
"""

from itertools import product

import numpy as np

from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.bands import over_image
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import blur

# `python -m benchmarks.equal_time --constant` tries other values.
_REACH = 3
# Beyond this multiple of a pixel's light, it is some speck that the network has removed.
_MOST_SHARE = 8


def surplus_of(counts: Image, down: PixelFilter) -> Image | None:
    """The share of samples that each subpixel has beyond those around it, if they differ at all."""
    counts, scale = counts.copy(), down.count
    if counts.min() == counts.max():
        return None
    # Cycles divides a trace's counts by the most that it took.
    for row, column in product(range(scale), repeat=2):
        counts[row::scale, column::scale] /= counts[row::scale, column::scale].mean() + 1e-12
    usual = blur(down.box.apply(counts), _REACH) + 1e-12
    surplus: Array = counts / usual.repeat(scale, 0).repeat(scale, 1) - 1
    return surplus


def gain_for(noisy: Image, clean: Image, surplus: Array, down: PixelFilter) -> Image:
    """From subpixels, a smooth factor for each pixel. Only noise is weighed, so no edge moves."""
    lost = np.empty_like(clean[..., :3])

    def weigh(rows: slice) -> None:
        lost[rows] = (noisy[rows, :, :3] - clean[rows, :, :3]) * surplus[rows]

    over_image(weigh, lost, down.threads)
    light = down.box.apply(clean[..., :3])
    # As shares, or one bright pixel would speak for all around it.
    share = down.box.apply(lost) / (np.maximum(light, blur(light, 1)) + 1e-12)
    gain: Array = 1 + blur(blur(share.clip(-_MOST_SHARE, _MOST_SHARE), _REACH), _REACH)
    return gain
