"""Filtering subpixels down to the output's size, each kind of pass in its own way."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..backends.host import HOST
from ..backends.protocol import Image
from ..filter.arrays import Array, as_array
from ..filter.bands import in_bands
from ..filter.light import channel_sum, divided
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import blur
from ..filter.repair import repaired
from . import names
from .cryptomatte import filter_ranks
from .stored import StoredPass

# The noise is estimated from few pixels, so the estimate is multiplied by this to be safe.
_NOISE_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class FilterDown:
    passes: Mapping[str, Array]
    filter: PixelFilter
    copies: names.Copies
    aovs: Collection[str] = ()
    softness: Mapping[str, Image] = field(default_factory=dict)
    """For passes that stay noisy, a mix for each pixel: 0 is the plain mean, and 1 the filter."""
    normal: str | None = None
    """The name of the normal pass, which shows where there is a surface. If it is set, motion and
    denoising data are averaged as Cycles does it."""
    _mattes: dict[str, Array] = field(default_factory=dict)
    """The passes of a matte are made together, and wait here until they are asked for."""

    def __call__(self, name: str) -> Array:
        channels = self._read(name).shape[2]
        if name in self.aovs:
            return self._averaged(name)
        if (ranks := names.cryptomatte_ranks(name, self.passes)) and channels == 4:
            if name not in self._mattes:
                matte = self._by_bands(name, lambda rows: self._matte(ranks, rows))
                self._mattes.update(zip(ranks, np.split(matte, len(ranks), axis=2), strict=True))
            return self._mattes.pop(name)
        if self.normal and (names.is_motion(name) or names.is_denoising_data(name)):
            mean = self._mean_vector(name, self.normal) if channels == 4 else self._averaged(name)
            return mean / self.filter.count if names.is_motion(name) else mean
        if names.is_motion(name) or is_picked(name, channels):
            picked = self._by_bands(name, lambda rows: self.filter.pick(self._band(name, rows)))
            return picked / self.filter.count if names.is_motion(name) else picked
        color_pass = names.color_of(name, self.passes, self.copies)
        if not (color_pass and channels >= 3):
            return self._averaged(name)

        # Filter light times colour, since that product must still add up to the combined pass.
        def product(rows: slice) -> Image:
            light = repaired(self._band(name, rows)).copy()
            light[..., :3] *= repaired(self._band(color_pass, rows))[..., :3]
            return light

        result = self._averaged(name, product)
        result[..., :3] = divided(result[..., :3], self._averaged(color_pass)[..., :3])
        return result

    def with_own_noise(
        self, color: str, noisy: Collection[str], clean: Array | None
    ) -> "FilterDown":
        """Return a `FilterDown` that keeps the noise of the `noisy` passes within each pixel.

        The filter spreads noise over neighbouring pixels, where a denoiser takes it for detail. So
        these passes get the plain mean of their subpixels, and move towards the filter only where
        the two differ by more than the noise around the `clean` colour can explain.
        """
        softness = np.zeros((1, 1, 1), np.float32)
        if clean is not None:
            soft, sharp = (
                channel_sum(replace(self, filter=each)._averaged(color)[..., :3])
                for each in (self.filter, self.filter.box)
            )
            noise = blur(np.square(soft - channel_sum(HOST.upload(clean)[..., :3])), 1)
            gap = blur(np.square(soft - sharp), 1) + np.float32(1e-30)
            softness = (
                1 - np.minimum(_NOISE_MARGIN * self.filter.noise_beyond_box * noise, gap) / gap
            )
        return replace(self, softness=dict.fromkeys(noisy, softness))

    def _averaged(self, name: str, read: Callable[[slice], Image] | None = None) -> Image:
        def by(pixel_filter: PixelFilter) -> Image:
            def filtered(rows: slice) -> Image:
                band = read(rows) if read else self._band(name, rows)
                # A NaN or Inf subpixel spoils its pixel, and pixels are quicker to search.
                pixels = pixel_filter.apply(band)
                return pixels if np.isfinite(pixels).all() else pixel_filter.apply(repaired(band))

            return self._by_bands(name, filtered)

        if name not in self.softness:
            return by(self.filter)
        sharp, soft = by(self.filter.box), by(self.filter)
        softness = np.broadcast_to(self.softness[name], sharp.shape)

        def soften(rows: slice) -> None:
            sharp[rows] += softness[rows] * (soft[rows] - sharp[rows])

        in_bands(soften, sharp.shape, self.filter.threads)
        return sharp

    def _mean_vector(self, name: str, normal: str) -> Image:
        """Average a motion pass over the subpixels that hit a surface, as Cycles does."""

        def hits(rows: slice) -> Image:
            moves, faces = (self._band(each, rows).any(2, keepdims=True) for each in (name, normal))
            return (moves | faces).astype(np.float32)

        return self._averaged(name) / np.maximum(self._averaged(name, hits), 1e-6)

    def _matte(self, ranks: Collection[str], rows: slice) -> Array:
        return filter_ranks([self._band(name, rows) for name in ranks], self.filter)

    def _by_bands(self, name: str, make: Callable[[slice], Array]) -> Array:
        size = [side // self.filter.count for side in self._read(name).shape[:2]]
        return self.filter.by_bands(size, make)

    def _band(self, name: str, rows: slice) -> Image:
        return HOST.upload(self._read(name)[rows])

    def _read(self, name: str) -> Any:
        array: Any = self.passes[name]
        if not isinstance(array, StoredPass):
            array = as_array(f"pass {name}", array, (1, 2, 3, 4))
        self.filter.check(f"pass {name}", array)
        return array


def is_picked(name: str, channels: int) -> bool:
    """Whether the pass takes one subpixel for each pixel, as depth does, instead of being filtered.

    A pass of such a name that has four channels is a shader AOV, and is filtered.
    """
    return names.is_of_one_surface(name) and channels < 4
