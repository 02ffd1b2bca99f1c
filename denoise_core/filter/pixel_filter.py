"""The pixel filter that makes one pixel of N x N subpixels."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ..backends.protocol import Image
from ..errors import QuellError
from ..options import Options
from .arrays import Array, size_of
from .bands import in_bands
from .filter_width import BLACKMAN_HARRIS, box_variance, variance_to_supply
from .regions import WRAPPED_AXES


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
        """A box, blurred until the output is as soft as its filter's width asks."""
        count, deviation = options.subpixels, BLACKMAN_HARRIS * options.filter_width
        # In subpixels squared. One step with three weights gives at most a half and stays smooth.
        blur = (variance_to_supply(count, deviation) - box_variance(count)) * count**2
        steps = math.ceil(2 * blur)
        side = blur / max(steps, 1) / 2
        box = np.full(count, 1 / count)
        weights = reduce(np.convolve, [(side, 1 - 2 * side, side)] * steps, box)
        width, threads = options.filter_width, options.thread_count
        return cls(count, width, tuple(map(float, weights)), options.wrap, threads)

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
        rows, columns = self.taps(image, 0), self.taps(image, 1)
        result = np.empty((rows.shape[1], columns.shape[1], image.shape[2]), np.float32)

        def work(band: slice) -> None:
            result[band] = self._along(self._along(image, rows[:, band], 0), columns, 1)

        in_bands(work, result.shape, self.threads)
        return result

    def pick(self, image: Array) -> Array:
        """One subpixel of each pixel, as near its centre as there is."""
        middle = slice(self.count // 2, None, self.count)
        return image[middle, middle].copy()

    def taps(self, image: Array, axis: int) -> Array:
        """For each weight and each pixel along the axis, the index of a subpixel."""
        length, reach = image.shape[axis], (len(self.weights) - self.count) // 2
        taps = np.add.outer(np.arange(len(self.weights)) - reach, np.arange(0, length, self.count))
        return taps % length if axis in WRAPPED_AXES[self.wrap] else taps.clip(0, length - 1)

    def _along(self, image: Array, taps: Array, axis: int) -> Image:
        middle = image.take(taps[len(taps) // 2], axis).astype(np.float32, copy=False)
        result: Image = middle.copy()
        for weight, indices in zip(self.weights, taps, strict=True):
            result += np.float32(weight) * (image.take(indices, axis) - middle)
        return result
