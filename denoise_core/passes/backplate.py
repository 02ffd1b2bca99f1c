"""Shadows that Cycles has laid over the world, where a shadow catcher stands on opaque film.

The world behind the catcher is often a photograph, and has no noise. So there, as in Cycles, only
the shadow is denoised.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends.device_arrays import to_host
from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.guided import Guidance
from ..filter.picture import Picture
from ..filter.regions import Mask
from ..filter.repair import repaired
from . import names
from .buffers import RenderBuffers

# A file's compression leaves this share between a product and its factors.
_TOLERANCE = 0.01
# Cycles adds the world to the catcher's albedo, and the network would clip that sum at 1.
_ALBEDO_SCALE = 1 / 3


@dataclass(frozen=True, eq=False)
class Backplate:
    catcher: str
    """The name of the Shadow Catcher pass."""
    world: Image
    shows: Mask
    """Where the picture is nothing but the world in shadow. Both have the output's size."""

    def over(self, color: Image, catcher: Image) -> Image:
        return np.where(self.shows, self.world * _shade(catcher), color)


def find_backplate(
    buffers: RenderBuffers, color: Picture, guidance: Guidance
) -> tuple[Backplate | None, Sequence[Picture]]:
    """And the guides, with an albedo that shows it."""
    found, guides = {names.meaning(name): name for name in buffers.passes}, guidance.guides
    if not ({"shadowcatcher", "environment"} <= found.keys() and len(guides) == 2):
        return None, guides
    own = found["environment"], found["shadowcatcher"]
    world, catcher = (_light(buffers.noisy(name)) for name in own)
    if (
        len(
            {
                each.shape
                for each in (world, catcher, color.pixels[..., :3], guides[0].pixels[..., :3])
            }
        )
        > 1
    ):
        return None, guides

    def world_where_it_shows(rows: slice) -> Image:
        world, catcher = (_light(buffers.traced(name, rows)) for name in own)
        seen, is_surface = _light(color.traced(rows)), guides[1].traced(rows).any(2, keepdims=True)
        fits = np.abs(seen - world * _shade(catcher)) <= _TOLERANCE * seen
        return world * (fits.all(2, keepdims=True) & to_host(is_surface))

    def albedo(image: Image, top: int) -> Image:
        world = world_where_it_shows(slice(top, top + len(image)))
        return np.where(world.any(2, keepdims=True), world, to_host(image[..., :3])) * _ALBEDO_SCALE

    if down := buffers.pixel_filter:
        hidden = down.by_bands(
            world.shape, lambda rows: down.apply(_is_black(world_where_it_shows(rows)))
        )
    else:
        hidden = _is_black(world_where_it_shows(slice(None)))
    shows = hidden == 0
    if not (shows & (_shade(catcher) < 1 - 2 * _TOLERANCE)).any():
        return None, guides
    return Backplate(own[1], world, shows), [guides[0].remade(albedo, down), guides[1]]


def _light(image: Array) -> Image:
    return repaired(np.atleast_3d(image))[..., :3]


def _is_black(image: Image) -> Image:
    return (~image.any(axis=2, keepdims=True)).astype(np.float32)


def _shade(catcher: Image) -> Image:
    return catcher.mean(axis=2, keepdims=True).clip(0, 1)
