"""Outliers: spikes and negative light, kept from the networks and added back at the end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..backends.protocol import Image
from ..filter.light import mixed
from ..filter.picture import Kind, Picture
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import spread
from ..passes.parts import Sum
from ..passes.recombine import TINY, shares_of
from .spikes import Spikes

# How far from a negative sample denoising may carry it.
_NEGATIVE_REACH = 8


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A picture that the networks are done with."""

    noisy: Picture
    """The noisy picture without its outliers, as the networks saw it."""
    clean: Image
    outliers: tuple[Image, Image] | None = None
    """The light of the outliers as traced and as denoised, to be added back at the very end."""


@dataclass(frozen=True, eq=False)
class WithoutOutliers:
    """A picture, and what the networks see of it."""

    original: Picture
    picture: Picture
    stars: Image | None = None
    """The light of the spikes that are real, such as stars and glints, and not fireflies."""
    negative: Picture | None = None
    """The light added by making negative values positive. It is denoised and then subtracted."""

    def cleaned(self, results: Mapping[Picture, Image]) -> Cleaned:
        if self.picture is self.original:
            return Cleaned(self.picture, results[self.picture])
        taken = (self.original.pixels - self.picture.pixels)[..., :3]
        kept = np.zeros_like(taken) + (0 if self.stars is None else self.stars)
        # Subtract it only near negative values: elsewhere the network leaves a faint glow.
        if self.negative:
            kept = kept - results[self.negative] * spread(self.negative.pixels > 0, _NEGATIVE_REACH)
        return Cleaned(self.picture, results[self.picture], (taken, kept))


def remove_outliers(
    original: Picture, spikes: Spikes | None, down: PixelFilter | None
) -> WithoutOutliers:
    """Take the spikes out of a picture, and then make its negative light positive."""
    picture, stars, negative = original, None, None
    if spikes:
        picture = original.changed_by_rows(spikes.removed, down)
        with_stars = original.changed_by_rows(partial(spikes.removed, keep_real=True), down)
        stars = (with_stars.pixels - picture.pixels)[..., :3]
    if original.is_signed:
        negative = picture.changed(_overshoot, down, kind=Kind.COLOR, direct=None)
        picture = picture.changed(_magnitude, down)
    return WithoutOutliers(original, picture, stars, negative)


def light_to_add(
    sums: Sequence[Sum], cleaned: Mapping[str, Cleaned], strength: float
) -> dict[str, Image]:
    """Return the outliers to add back to each part, adjusted so that the sums still add up."""
    outliers = {
        name: mixed(*each.outliers, strength) for name, each in cleaned.items() if each.outliers
    }
    for each in sums:
        own = {name: outliers[name] for name in each.members if name in outliers}
        if own:
            lacking = outliers.get(each.whole, 0) - sum(own.values())
            shares = shares_of(np.abs(np.stack(list(own.values()))) + TINY)
            outliers |= {
                name: own[name] + share * lacking for name, share in zip(own, shares, strict=True)
            }
    return outliers


def _magnitude(image: Image) -> Image:
    """Make negative light positive.

    Clipping instead would leave pure colours, whose hue the network shifts.
    """
    return np.dstack([np.abs(image[..., :3]), image[..., 3:]])


def _overshoot(image: Image) -> Image:
    """Return how much light `_magnitude` adds to the image."""
    return (-2 * image[..., :3]).clip(0)
