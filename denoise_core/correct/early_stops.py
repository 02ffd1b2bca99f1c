"""Giving back the light that subpixels lose to adaptive sampling.

A subpixel that has met no rare, bright path stops early, and one that has met one goes on until
that path is diluted. So a plain mean of subpixels is too dark, while the mean of all their samples
is not.
"""

from itertools import product

import numpy as np

from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.bands import over_image
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import blur

# The radius, in pixels, over which sample counts are compared and the gain is blurred.
# `python -m benchmarks.equal_time --constant` tries other values.
_REACH = 3
# Lost light is limited to this multiple of a pixel's own. More is a speck that the network removed.
_MOST_SHARE = 8


def surplus_of(counts: Image, down: PixelFilter) -> Image | None:
    """Return by what share each subpixel has more samples than those around it.

    Return None if all subpixels have the same number.
    """
    if counts.min() == counts.max():
        return None
    counts, scale = counts.copy(), down.count
    # Cycles divides each trace's counts by that trace's highest, so bring all to one mean.
    for row, column in product(range(scale), repeat=2):
        counts[row::scale, column::scale] /= counts[row::scale, column::scale].mean() + 1e-12
    usual = blur(down.box.apply(counts), _REACH) + 1e-12
    surplus: Array = counts / usual.repeat(scale, 0).repeat(scale, 1) - 1
    return surplus


def gain_for(noisy: Image, clean: Image, surplus: Array, down: PixelFilter) -> Image:
    """Return a smooth factor for each pixel that restores the light lost by stopping early.

    The arguments are in subpixels. Only the noise is weighed by `surplus`, so no edge moves.
    """
    lost = np.empty_like(clean[..., :3])

    def weigh(rows: slice) -> None:
        lost[rows] = (noisy[rows, :, :3] - clean[rows, :, :3]) * surplus[rows]

    over_image(weigh, lost, down.threads)
    light = down.box.apply(clean[..., :3])
    # Blur the loss as a share of the light, or one bright pixel would set the gain all around it.
    share = down.box.apply(lost) / (np.maximum(light, blur(light, 1)) + 1e-12)
    gain: Array = 1 + blur(blur(share.clip(-_MOST_SHARE, _MOST_SHARE), _REACH), _REACH)
    return gain
