"""The pixel filter that makes one pixel of N x N subpixels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from ..errors import QuellError
from ..options import Options
from .arrays import Array, size_of
from .filter_width import BLACKMAN_HARRIS, box_variance, variance_to_supply
from .native import filtered
from .regions import WRAPPED_AXES

# The most subpixels in a band, which is what is in memory at once. A 1080p frame at 2 x 2 fits.
_BAND = 12_000_000
# Rows of pixels that a band shares with the next. The network's grid divides it.
_OVERLAP = 32


class Band(NamedTuple):
    traced: slice
    """The rows of subpixels to read, including the overlap with the neighbouring bands."""
    kept: slice
    """The rows to keep of the pixels that are made from `traced`: those outside the overlap."""


@dataclass(frozen=True)
class PixelFilter:
    count: int
    """Subpixels along each side of a pixel."""
    width: float
    """The width of the Blackman-Harris filter that the output seems to have."""
    weights: tuple[float, ...]
    """The weights of the subpixels along either axis, centred on the pixel."""
    wrap: str = "none"
    threads: int = 1

    @classmethod
    def of(cls, options: Options) -> "PixelFilter":
        """Make the filter with which the output is as soft as `options.filter_width` asks."""
        count, deviation = options.subpixels, BLACKMAN_HARRIS * options.filter_width
        variance = variance_to_supply(count, deviation) * count**2  # In subpixels squared.
        side = (variance - box_variance(count) * count**2) / 2
        # A Blackman-Harris filter this narrow cannot be sampled, so blur a box a little instead.
        if side <= 1 / 4:
            weights = np.convolve(
                np.full(count, 1 / count), (side, 1 - 2 * side, side) if side else 1
            )
        else:
            weights = _blackman_harris(math.sqrt(variance) / BLACKMAN_HARRIS, count)
        width, threads = options.filter_width, options.thread_count
        return cls(count, width, tuple(map(float, weights)), options.wrap, threads)

    @property
    def box(self) -> "PixelFilter":
        """The box filter: a plain mean of subpixels. It is too sharp, but spreads no noise."""
        return replace(self, weights=(1 / self.count,) * self.count)

    @property
    def noise_beyond_box(self) -> float:
        """How much this filter's result differs from the box filter's on pure noise.

        It is the variance of their difference, as a share of the variance of this filter's result.
        """
        own = np.outer(self.weights, self.weights)
        box = np.pad(np.ones((self.count, self.count)), (len(own) - self.count) // 2)
        return float(np.square(own - box / box.sum()).sum() / np.square(own).sum())

    def bands(self, size: Sequence[int], most: int = 0) -> list[Band]:
        """Split a picture of `size` pixels into overlapping bands of up to about `most` subpixels.

        The bands do not depend on the machine. A picture that wraps vertically is one band.
        """
        height, width = (side * self.count for side in size[:2])
        number = 1 if 0 in WRAPPED_AXES[self.wrap] else math.ceil(height * width / (most or _BAND))
        overlap = _OVERLAP * self.count
        rows, bands = math.ceil(height / number / overlap) * overlap, []
        for top in range(0, height, rows):
            start = max(top - overlap, 0)
            kept = slice((top - start) // self.count, (top - start + rows) // self.count)
            bands.append(Band(slice(start, top + rows + overlap), kept))
        return bands

    def by_bands(self, size: Sequence[int], make: Callable[[slice], Array], most: int = 0) -> Array:
        """Build a picture of `size` pixels in bands. `make` turns rows of subpixels into pixels."""
        first, *rest = (make(band.traced)[band.kept] for band in self.bands(size, most))
        return np.concatenate([first, *rest]) if rest else first

    def wrapping(self, panorama: bool) -> "PixelFilter":
        return replace(self, wrap="x") if panorama and self.wrap == "none" else self

    def check(self, name: str, image: Array) -> None:
        if image.shape[0] % self.count or image.shape[1] % self.count:
            raise QuellError(
                f"The {name} has {size_of(image)}, which is no multiple of {self.count}. With "
                f"subpixels={self.count}, render at {self.count} times the size that you want."
            )

    def apply(self, image: Array) -> Image:
        """Filter subpixels down to pixels. Even areas, such as an alpha of 1, stay exactly even."""
        if on_device(image):
            return self._along(self._along(image, 0), 1)
        return filtered(image, self.weights, self.threads, self.count, WRAPPED_AXES[self.wrap])

    def pick(self, image: Array) -> Array:
        """Return the subpixel that is nearest to the centre of each pixel."""
        middle = slice(self.count // 2, None, self.count)
        return image[middle, middle].copy()

    def taps(self, image: Array, axis: int) -> Array:
        """Return the subpixel index that each weight applies to, for each pixel of an axis."""
        length, reach = image.shape[axis], (len(self.weights) - self.count) // 2
        taps = np.add.outer(np.arange(len(self.weights)) - reach, np.arange(0, length, self.count))
        return taps % length if axis in WRAPPED_AXES[self.wrap] else taps.clip(0, length - 1)

    def _along(self, image: Image, axis: int) -> Image:
        length, reach = image.shape[axis], (len(self.weights) - self.count) // 2
        widths = [
            (reach, reach + -length % self.count) if each == axis else (0, 0) for each in range(3)
        ]
        padded = np.pad(image, widths, "wrap" if axis in WRAPPED_AXES[self.wrap] else "edge")
        starts = (slice(each, each + length, self.count) for each in range(len(self.weights)))
        taps = [padded[:, each] if axis else padded[each] for each in starts]
        middle = taps[len(taps) // 2]
        result: Image = middle.copy()
        for weight, tap in zip(self.weights, taps, strict=True):
            result += weight * (tap - middle)
        return result


def _blackman_harris(radius: float, count: int) -> Array:
    """Sample Cycles' Blackman-Harris filter at the subpixels around a pixel's centre."""
    reach = max(math.floor(radius - (count - 1) / 2), 0)
    angles = np.pi * (np.arange(-reach, count + reach) - (count - 1) / 2) / radius
    weights = np.cos(np.outer(angles, range(4))) @ (0.35875, 0.48829, 0.14128, 0.01168)
    return weights / weights.sum()
