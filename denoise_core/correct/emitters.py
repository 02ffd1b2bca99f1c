"""Keeping the light of emitters that the camera sees: the network dims specks and swells lines."""

from collections.abc import Mapping
from functools import partial, reduce

import numpy as np

from ..backends.device_arrays import to_host
from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.guided import Guidance
from ..filter.picture import Kind, Picture
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import Mask, blur, spread

# Light is counted in squares of this side, over some dozen of them, in which its noise cancels.
_CELL = 8
# In pixels: how far the network smears an emitter.
_SMEAR = 4
# Mending starts where more is amiss than this share of the light, and so many times the noise
# beside the emitters. Less would only put noise back on rims of windows, and on lamps in metal.
_TOLERANCE, _NOISES = 0.05, 1.5


def keep_emitted_light(guidance: Guidance, clean: Mapping[Picture, Image]) -> None:
    """Move emitters' pixels towards the noisy ones, just until they hold as much light.

    In whole pixels the picture stays Open Image Denoise's.
    """
    if not ((down := guidance.pixel_filter) and guidance.guides):
        return
    albedo = guidance.guides[0]
    emitters = down.by_bands(albedo.pixels.shape, partial(_emitters, albedo, down))
    if not emitters.any():
        return
    rows, columns = np.nonzero(emitters[..., 0])
    cells, near = (rows // _CELL, columns // _CELL), spread(emitters, _SMEAR)
    for picture, image in clean.items():
        if picture.kind in (Kind.COLOR, Kind.PART):
            removed = picture.pixels[..., :3] - image[..., :3]
            doubt = _TOLERANCE * image[..., :3] + _NOISES * np.abs(removed) * ~emitters
            lacking, allowed = (_around(each * near)[cells] for each in (removed, doubt))
            # For all channels alike, or the mending would have a colour of its own.
            lacking *= (np.abs(lacking).sum(1) / (allowed.sum(1) + 1e-30) - 1).clip(0, 1)[:, None]
            for way in 1, -1:
                room = (way * removed * emitters).clip(0)
                share = (way * lacking / (_around(room)[cells] + 1e-30)).clip(0, 1)
                image[rows, columns, :3] += way * share * room[rows, columns]


def _emitters(albedo: Picture, down: PixelFilter, rows: slice) -> Mask:
    """Cycles adds emission to the albedo, and no surface has more than 1."""
    glows = reduce(np.logical_or, np.moveaxis(albedo.traced(rows) > 1, 2, 0))[..., None]
    return to_host(down.apply(glows.astype(np.float32)) > 0 if glows.any() else down.pick(glows))


def _around(image: Array) -> Array:
    for axis in 0, 1:
        image = np.add.reduceat(image, range(0, image.shape[axis], _CELL), axis, np.float64)
    return blur(blur(image, 1), 1)
