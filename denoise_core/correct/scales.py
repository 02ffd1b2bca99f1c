"""Mixing a picture that was denoised in subpixels with the same one denoised in whole pixels."""

import numpy as np

from ..backends.protocol import Image
from ..filter.bands import over_image
from ..filter.finish import channel_sum
from ..filter.regions import blur

# `python -m benchmarks.equal_time --constant` tries other values.
# Detail counts as much as noise of this many times its variance.
_WORTH_OF_DETAIL = 20
_MOST_FROM_PIXELS = 0.85
_REACH = 2


def mix_scales(fine: Image, coarse: Image, noisy: Image, threads: int) -> None:
    """Move `fine` towards `coarse` where noise outweighs detail. All have the output's size.

    The network smooths over so many of its own pixels, so in subpixels it leaves more blotches.
    """

    def variance(difference: Image) -> Image:
        return blur(channel_sum(np.square(difference, dtype=np.float64)), _REACH)

    def mix(rows: slice) -> Image:
        near = slice(max(rows.start - _REACH - 1, 0), rows.stop + _REACH + 1)
        own = fine[near, :, :3]
        noise, detail = variance(noisy[near, :, :3] - own), variance(own - blur(own, 1))
        share = _MOST_FROM_PIXELS * noise / (noise + _WORTH_OF_DETAIL * detail + 1e-60)
        share = share[rows.start - near.start : rows.stop - near.start].astype(np.float32)
        return share * (coarse[rows, :, :3] - fine[rows, :, :3])

    fine[..., :3] += np.concatenate(over_image(mix, fine, threads))
