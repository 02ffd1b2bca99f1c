"""A small learned network that weighs candidates for each pixel of a picture from subpixels.

`kernel/corrector.c` defines its features and candidates, and `tools.training.corrector` trains it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.bands import in_bands
from ..filter.light import channel_sum
from ..filter.native import blank, fill, filtered, widened
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import WRAPPED_AXES, Mask, blur, spread

WEIGHTS = Path(__file__).parent / "corrector.npz"
INPUTS, CANDIDATES = 48, 16

# The number of pixels that are corrected at once. Each takes about 300 bytes meanwhile.
_BAND = 600_000
# A corrected pixel keeps at least this share of its light, or down to a third of that if its
# samples are darker.
_LEAST_KEPT = 0.75
# Nor does it lose more than this many times the noise around it.
# `python -m benchmarks.animation sun_in_view wide_gamut --constant` tries other values.
_MOST_DARKENING = 2
# A picture counts as out of focus once a distant point is blurred to a disc of this many pixels.
_BOKEH = 6
# Out of focus, a pixel takes at most this many times its likely error from its own samples.
_SPECK_IN_BOKEH = 6
_TENT = np.array([1, 2, 1]) / 4
_HALVING = np.array([1, 5, 10, 10, 5, 1]) / 32
_NOISE_WINDOW = np.full(5, 1 / 5)
# The filter for a pixel's wider context. It is about eleven pixels wide, and is evaluated at every
# fourth pixel.
_CONTEXT = np.convolve(np.full(4, 1 / 4), np.full(9, 1 / 9))


@dataclass(frozen=True, eq=False)
class Candidates:
    """What the networks have made of one picture, in main memory and without alpha."""

    fine: Image
    """The result in subpixels, filtered down."""
    residual: Image
    """The noisy picture minus `fine`."""
    to_pixels: Image
    """The result in whole pixels, minus the plain mean of the result in subpixels."""
    to_halves: Image
    """The result at half the output's size, minus the result in subpixels averaged to that size."""
    albedos: Sequence[Image]
    """Three images of the albedo, or none: prefiltered, noisy, and its subpixels' emission."""
    pixel_filter: PixelFilter
    defocus: float | None = None
    """The diameter, in pixels, that depth of field gives a distant point, if that is known."""

    def corrected(self) -> Image:
        """Return the corrected picture."""
        by_bands = replace(self.pixel_filter, count=1).by_bands
        return by_bands(self.fine.shape, lambda rows: self._band(rows)._corrected(), _BAND)

    def weighed(self, layers: list[Image]) -> Image:
        """Return `fine` plus the candidates, weighed by a network of these three layers.

        Each layer has a row for each input, then a row of biases, and 16 or 32 outputs.
        """
        # Out of focus there are no stars, and a lone bright sample is part of a lamp's disc.
        in_focus = min(_BOKEH / max(self.defocus or 0, 1e-3), 10)
        pictures = round(_SPECK_IN_BOKEH * (1 + in_focus**6)), self._pictures, self._noise
        given = *pictures, self.features, [each[..., None] for each in layers]
        return fill("correct", self._threads, *given, blank(self.fine, self.fine.shape[2]), cost=4)

    @cached_property
    def features(self) -> list[Image]:
        """The network's inputs: four images each for the pixel, its neighbours and its context."""
        own = [blank(self.fine) for _ in range(4)]
        fill("describe", self._threads, self._pictures, self._noise, own, cost=4)
        near = [self._filtered(each, _TENT) for each in own]
        return [*own, *near, *(self._filtered(each, _CONTEXT, 4) for each in own)]

    @cached_property
    def _pictures(self) -> list[Image]:
        """The images of `Pictures` in `kernel/corrector.c`, in the order of its fields."""
        fine, residual, to_pixels, to_halves, *albedos = (
            widened(each, self._threads)
            for each in (self.fine, self.residual, self.to_pixels, self.to_halves, *self.albedos)
        )
        albedo, *noisy = albedos or [np.zeros_like(fine)] * 3
        return [
            *(*self._levels(fine), *self._levels(residual)),
            *(to_pixels, self._filtered(to_pixels, _TENT), to_halves),
            *(albedo, self._filtered(albedo, _HALVING, 2), *noisy),
        ]

    @cached_property
    def _noise(self) -> Image:
        squares = fill("measure_noise", self._threads, self._pictures, blank(self.fine))
        return self._filtered(squares, _NOISE_WINDOW)

    @property
    def _threads(self) -> int:
        return self.pixel_filter.threads

    def _corrected(self) -> Image:
        fine, light = self.fine, self.weighed(_layers_for(self.defocus))
        noise = self._noise

        # Beside a light thousands of times as bright, a slightly wrong weight would give black,
        # or a dark halo in a clean sky.
        def keep_some_light(rows: slice) -> None:
            noisy = np.minimum(fine[rows] + self.residual[rows], fine[rows])
            least = _LEAST_KEPT * np.maximum(noisy, fine[rows] / 3)
            within_noise = fine[rows] * (1 - _MOST_DARKENING * np.sqrt(noise[rows, :, :1]))
            np.maximum(light[rows], np.maximum(least, within_noise), out=light[rows])

        in_bands(keep_some_light, fine.shape, self._threads)
        if self.albedos and self.albedos[2].any():
            emitters = spread(channel_sum(self.albedos[2]) > 0, 1)
            light *= _emitter_gain(light, fine + self.residual, emitters)
        return light

    def _band(self, rows: slice) -> "Candidates":
        halves = self.to_halves[rows.start // 2 : rows.stop // 2]
        images = self.fine[rows], self.residual[rows], self.to_pixels[rows], halves
        albedos = [each[rows] for each in self.albedos]
        return Candidates(*images, albedos, self.pixel_filter, self.defocus)

    def _levels(self, image: Image) -> list[Image]:
        levels = [image]
        for _ in range(3):
            levels.append(self._filtered(levels[-1], _HALVING, 2))
        return [image, self._filtered(image, _TENT), *levels[1:]]

    def _filtered(self, image: Image, weights: Array, shrink: int = 1) -> Image:
        wraps = WRAPPED_AXES[self.pixel_filter.wrap]
        return filtered(image, list(weights), self._threads, shrink, wraps)


def _emitter_gain(light: Image, noisy: Image, emitters: Mask) -> Image:
    """Return the factor that gives emitters the light of their samples, if they outshine the rest.

    The network leaves stars a few percent too dim, as its loss is measured after tone mapping.
    """
    sums = np.dstack([*map(channel_sum, (light, noisy, light * emitters)), emitters])
    kept, traced, emitted, area = np.split(blur(blur(sums, 4), 4) + np.float32(1e-20), 4, axis=2)
    # A large glowing surface, or a lamp's noisy reflection, would only get its noise back.
    outshining = (5 * (emitted / kept - area) / (1.01 - area) - 2.5).clip(0, 1)
    gain: Image = 1 + emitters * outshining * (traced.clip(0.9 * kept, 1.5 * kept) / kept - 1)
    return gain


def focus_inputs(defocus: float | None) -> Array:
    """Return the two inputs that all pixels share: how surely the frame is in and out of focus."""
    if defocus is None:
        return np.zeros(2, np.float32)
    share = defocus**2 / (defocus**2 + _BOKEH**2)
    return np.array([1 - share, share], np.float32)


def _layers_for(defocus: float | None) -> list[Image]:
    """Return the kernel's trained layers, with the focus inputs folded into the first biases."""
    first, *others = _trained_layers()
    biases = first[-1] + focus_inputs(defocus) @ first[INPUTS:-1]
    return [np.vstack([first[:INPUTS], biases]), *others]


@cache
def _trained_layers() -> list[Image]:
    with np.load(WEIGHTS) as layers:
        return list(layers.values())
