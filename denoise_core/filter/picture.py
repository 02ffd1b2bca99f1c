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
    """A share of the combined picture's light, such as a light group or a light pass."""
    SHADE = auto()
    """Light or shadow without the colour of the surface that it falls on."""
    COVERAGE = auto()
    """Values from 0 to 1, as in an alpha channel or the Color pass of a light pass."""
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
    """The name by which messages call the picture."""
    pixels: Array
    """The picture at the output's size, with one or three channels, or with a fourth that is copied
    to the result."""
    kind: Kind = Kind.COLOR
    subpixels: Callable[[slice], Image] | None = None
    """A function that makes rows of the subpixels, which the network sees instead of `pixels`."""
    direct: Callable[[slice], Image] | None = None
    """A function that makes rows of the subpixels' direct light, which is denoised separately."""
    mirrored: bool = False
    """Whether the network sees it flipped left to right, so that its errors differ from those of
    the pictures that it is averaged with."""
    is_black: bool = False
    """Whether it is all black. It then skips the network, which would fill it with a faint glow."""
    is_signed: bool = False
    """Whether it has negative values that are to be kept."""
    has_noisy_alpha: bool = False
    is_straight: bool = False
    """Whether its colour is straight, that is, not premultiplied by its alpha."""
    target: Array | None = None
    """The array that the result is written into. With None, the result is a new array."""

    def traced(self, rows: slice = slice(None)) -> Image:
        return self.subpixels(rows) if self.subpixels else self.pixels[rows]

    def changed(
        self, change: Callable[[Image], Image], pixel_filter: PixelFilter | None = None, **more: Any
    ) -> "Picture":
        """Return a copy with `change` applied to its pixels and subpixels, and `more` fields set.

        A change that is not linear needs `pixel_filter`, so that the pixels can be filtered down
        from the changed subpixels.
        """
        return self.changed_by_rows(lambda image, top: change(image), pixel_filter, **more)

    def changed_by_rows(
        self, change: Callable[[Image, int], Image], pixel_filter: PixelFilter | None, **more: Any
    ) -> "Picture":
        """Work as `changed` does, but also pass `change` the index of its first row."""

        def subpixels(rows: slice) -> Image:
            return change(self.traced(rows), rows.start or 0)

        if down := pixel_filter:
            pixels = down.by_bands(self.pixels.shape, lambda rows: down.apply(subpixels(rows)))
        else:
            pixels = change(self.pixels.astype(np.float32, copy=False), 0)
        fine = subpixels if self.subpixels else None
        return replace(self, pixels=pixels, subpixels=fine, target=None, **more)
