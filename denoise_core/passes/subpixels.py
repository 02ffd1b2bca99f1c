"""A render of subpixels at the output's size: each kind of pass is filtered down in its own way."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ..backends.host import HOST
from ..filter.arrays import Array, as_array
from ..filter.repair import repaired
from ..filter.subpixels import PixelFilter
from . import names
from .cryptomatte import filter_ranks
from .frame import Frame, LazyPasses, Subpixels
from .sums import divided


def at_output_size(frame: Frame, pixel_filter: PixelFilter) -> Frame:
    """The frame, whose passes are subpixels, as one of pixels that remembers them."""
    subpixels = Subpixels(frame.passes, pixel_filter.wrapping(frame.panorama), frame.copies)
    return replace(frame, passes=filtered_down(subpixels), subpixels=subpixels)


def filtered_down(subpixels: Subpixels) -> Mapping[str, Array]:
    """Each pass is made when it is asked for."""
    passes, pixel_filter = subpixels.passes, subpixels.filter

    def read(name: str) -> Array:
        array = as_array(f"pass {name}", passes[name], (1, 2, 3, 4))
        pixel_filter.check(f"pass {name}", array)
        return HOST.upload(array)

    @cache
    def matte(ranks: tuple[str, ...]) -> Array:
        return filter_ranks([read(name) for name in ranks], pixel_filter)

    def make(name: str) -> Array:
        pixels = read(name)
        if (ranks := names.cryptomatte_ranks(name, passes)) and pixels.shape[2] == 4:
            return np.split(matte(ranks), len(ranks), axis=2)[ranks.index(name)]
        if names.is_motion(name):
            return pixel_filter.pick(pixels) / pixel_filter.count
        if names.is_of_one_surface(name):
            return pixel_filter.pick(pixels)
        if (tint := names.color_of(name, passes, subpixels.copies)) and pixels.shape[2] >= 3:
            # It is light times colour that adds up to the picture, and has to go on doing so.
            color, result = repaired(read(tint))[..., :3], pixel_filter.apply(repaired(pixels))
            product = pixel_filter.apply(repaired(pixels)[..., :3] * color)
            result[..., :3] = divided(product, pixel_filter.apply(color))
            return result
        return pixel_filter.apply(repaired(pixels))

    return LazyPasses({name: partial(make, name) for name in passes})
