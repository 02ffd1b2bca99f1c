"""Shadows that Cycles has laid over the world, where a shadow catcher stands on opaque film.

The world behind the catcher is often a photograph, and has no noise. So there, as in Cycles, only
the shadow is denoised.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.picture import Picture
from ..filter.regions import Mask
from ..filter.repair import repaired
from ..passes import names
from ..passes.buffers import RenderBuffers

# A file's compression may change the picture by this share from the world times the shadow.
_TOLERANCE = 0.01
# Cycles adds the world to the catcher's albedo, and the network would clip that sum at 1.
_ALBEDO_SCALE = 1 / 3


@dataclass(frozen=True, eq=False)
class Backplate:
    catcher: str
    """The name of the Shadow Catcher pass."""
    world: Image
    shows: Mask
    """Where the picture is nothing but the world in shadow."""

    def over(self, color: Image, catcher: Image) -> Image:
        return np.where(self.shows, self.world * _shade(catcher), color)


def find_backplate(
    buffers: RenderBuffers, color: Array, guides: Sequence[Picture]
) -> tuple[Backplate | None, Sequence[Picture]]:
    """Find where the picture is the world under a caught shadow, and return that with the guides.

    If there is such a backplate, the albedo is changed to show it. If not, the guides stay.
    """
    found = {names.canonical(name): name for name in buffers.passes}
    if buffers.pixel_filter or len(guides) < 2 or {"shadowcatcher", "environment"} - found.keys():
        return None, guides
    others = (buffers.noisy(found[name]) for name in ("environment", "shadowcatcher"))
    color, world, catcher = (repaired(np.atleast_3d(each))[..., :3] for each in (color, *others))
    albedo, normal = (repaired(guide.pixels, is_light=False)[..., :3] for guide in guides)
    if len({image.shape for image in (color, world, catcher, albedo, normal)}) > 1:
        return None, guides
    shows = (np.abs(color - world * _shade(catcher)) <= _TOLERANCE * color).all(2, keepdims=True)
    shows &= world.any(2, keepdims=True) & normal.any(2, keepdims=True)
    if not (shows & (_shade(catcher) < 1 - 2 * _TOLERANCE)).any():
        return None, guides
    # Objects keep their albedo, so they look the same in frames where no shadow shows.
    albedo = np.where(shows, 0, (albedo - world).clip(0)) + _ALBEDO_SCALE * world
    guides = [replace(guides[0], pixels=albedo), guides[1]]
    return Backplate(found["shadowcatcher"], world, shows), guides


def _shade(catcher: Image) -> Image:
    return catcher.mean(axis=2, keepdims=True).clip(0, 1)
