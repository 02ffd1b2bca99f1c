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

# So many subpixels are in memory at once. A 1080p frame at 2 x 2 is one band.
_BAND = 12_000_000
# Rows of pixels that a band shares with the next. The network's grid divides it.
_OVERLAP = 32


class Band(NamedTuple):
    traced: slice
    """Rows of subpixels, with an overlap."""
    kept: slice
    """Of the pixels that these make, those that are in no other band."""


@dataclass(frozen=True)
class PixelFilter:
    count: int
    """Subpixels along each side of a pixel."""
    width: float
    """Of the Blackman-Harris filter that the output seems to have."""
    weights: tuple[float, ...]
    """Along either axis, centred on the pixel."""
    wrap: str = "none"
    threads: int = 1

    @classmethod
    def of(cls, options: Options) -> "PixelFilter":
        """One with which the output is as soft as its filter's width asks."""
        count, deviation = options.subpixels, BLACKMAN_HARRIS * options.filter_width
        variance = variance_to_supply(count, deviation) * count**2  # In subpixels squared.
        side = (variance - box_variance(count) * count**2) / 2
        if side <= 1 / 4:  # Too narrow to sample, so a box is blurred a little.
            weights = np.convolve(
                np.full(count, 1 / count), (side, 1 - 2 * side, side) if side else 1
            )
        else:
            weights = _blackman_harris(math.sqrt(variance) / BLACKMAN_HARRIS, count)
        width, threads = options.filter_width, options.thread_count
        return cls(count, width, tuple(map(float, weights)), options.wrap, threads)

    @property
    def box(self) -> "PixelFilter":
        """The plain mean of a pixel's subpixels. It is too sharp, but spreads no noise."""
        return replace(self, weights=(1 / self.count,) * self.count)

    @property
    def noise_beyond_box(self) -> float:
        """The variance of what it makes of noise less what the box does, as a share of its own."""
        own = np.outer(self.weights, self.weights)
        box = np.pad(np.ones((self.count, self.count)), (len(own) - self.count) // 2)
        return float(np.square(own - box / box.sum()).sum() / np.square(own).sum())

    def bands(self, size: Sequence[int], most: int = 0) -> list[Band]:
        """For a picture of this size in pixels, with at most so many subpixels each.

        They do not depend on the machine.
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
        """A picture of this size in pixels, which `make` gives for any rows of subpixels."""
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
        """The picture at the output's size. What is even stays exactly so, as an alpha of 1."""
        if on_device(image):
            return self._along(self._along(image, 0), 1)
        return filtered(image, self.weights, self.threads, self.count, WRAPPED_AXES[self.wrap])

    def pick(self, image: Array) -> Array:
        """One subpixel of each pixel, as near its centre as there is."""
        middle = slice(self.count // 2, None, self.count)
        return image[middle, middle].copy()

    def taps(self, image: Array, axis: int) -> Array:
        """For each weight and each pixel along the axis, the index of a subpixel."""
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
    """Cycles' filter at the subpixels around a pixel's centre."""
    reach = max(math.floor(radius - (count - 1) / 2), 0)
    angles = np.pi * (np.arange(-reach, count + reach) - (count - 1) / 2) / radius
    weights = np.cos(np.outer(angles, range(4))) @ (0.35875, 0.48829, 0.14128, 0.01168)
    return weights / weights.sum()
