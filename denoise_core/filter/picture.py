"""A picture on its way to the network, and what was found in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from ..backends.protocol import Image
from .arrays import Array
from .pixel_filter import PixelFilter


class Kind(Enum):
    """What a picture shows."""

    COLOR = auto()
    PART = auto()
    """A share of the light in the colour that it is denoised with."""
    SHADE = auto()
    """Light or shadow without the colour of the surface that it falls on."""
    COVERAGE = auto()
    """From 0 to 1, as alpha and the colour of a light pass are."""
    ALBEDO = auto()
    NORMAL = auto()

    @property
    def title(self) -> str:
        return "colour" if self.is_light else self.name.lower()

    @property
    def is_light(self) -> bool:
        return self in (Kind.COLOR, Kind.PART, Kind.SHADE)


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    """What messages call it."""
    pixels: Array
    """One or three channels. A fourth is copied to the result."""
    kind: Kind = Kind.COLOR
    subpixels: Callable[[slice], Image] | None = None
    """Makes rows of what the network sees instead of `pixels`."""
    direct: Callable[[slice], Image] | None = None
    """Makes rows of the direct light among its subpixels, which is denoised apart from the rest."""
    mirrored: bool = False
    """The network sees it left to right reversed, and so errs differently than on its fellows."""
    is_black: bool = False
    """The network would fill it with a faint glow."""
    is_signed: bool = False
    """It has negative values that are to be kept."""
    has_noisy_alpha: bool = False
    is_straight: bool = False
    """Its alpha is not multiplied in."""
    target: Array | None = None
    """Where the result goes, if not into a new array."""

    def traced(self, rows: slice = slice(None)) -> Image:
        return self.subpixels(rows) if self.subpixels else self.pixels[rows]

    def derived(
        self, change: Callable[[Image], Image], pixel_filter: PixelFilter | None = None, **more: Any
    ) -> "Picture":
        """A change that is not linear needs the filter, to make the pixels of the subpixels."""
        return self.remade(lambda image, top: change(image), pixel_filter, **more)

    def remade(
        self, change: Callable[[Image, int], Image], pixel_filter: PixelFilter | None, **more: Any
    ) -> "Picture":
        """Likewise for a change that has to know at which row an image starts."""

        def subpixels(rows: slice) -> Image:
            return change(self.traced(rows), rows.start or 0)

        if down := pixel_filter:
            pixels = down.by_bands(self.pixels.shape, lambda rows: down.apply(subpixels(rows)))
        else:
            pixels = change(self.pixels.astype(np.float32, copy=False), 0)
        fine = subpixels if self.subpixels else None
        return replace(self, pixels=pixels, subpixels=fine, target=None, **more)
