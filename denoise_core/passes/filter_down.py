"""Subpixels at the output's size: each kind of pass is filtered down in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..backends.host import HOST
from ..filter.arrays import Array, as_array
from ..filter.finish import divided
from ..filter.pixel_filter import PixelFilter
from ..filter.repair import repaired
from . import names
from .cryptomatte import filter_ranks


@dataclass(frozen=True, eq=False)
class FilterDown:
    passes: Mapping[str, Array]
    filter: PixelFilter
    copies: names.Copies
    _mattes: dict[str, Array] = field(default_factory=dict)
    """The passes of a matte are made together, and wait here until they are asked for."""

    def __call__(self, name: str) -> Array:
        pixels = self._read(name)
        if (ranks := names.cryptomatte_ranks(name, self.passes)) and pixels.shape[2] == 4:
            if name not in self._mattes:
                matte = filter_ranks([self._read(each) for each in ranks], self.filter)
                self._mattes.update(zip(ranks, np.split(matte, len(ranks), axis=2), strict=True))
            return self._mattes.pop(name)
        if names.is_motion(name):
            return self.filter.pick(pixels) / self.filter.count
        if names.is_of_one_surface(name):
            return self.filter.pick(pixels)
        result = self.filter.apply(pixels := repaired(pixels))
        if (color_pass := names.color_of(name, self.passes, self.copies)) and pixels.shape[2] >= 3:
            # It is light times colour that adds up to the picture, and has to go on doing so.
            color = repaired(self._read(color_pass))[..., :3]
            product = self.filter.apply(pixels[..., :3] * color)
            result[..., :3] = divided(product, self.filter.apply(color))
        return result

    def _read(self, name: str) -> Array:
        array = as_array(f"pass {name}", self.passes[name], (1, 2, 3, 4))
        self.filter.check(f"pass {name}", array)
        return HOST.upload(array)
