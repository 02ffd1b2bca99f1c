"""A file's passes as arrays, with rows bottom-up."""

from functools import partial
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..filter.arrays import Array
from ..passes.buffers import LazyPasses
from . import encoding
from .image import ImageFile, Pixels, read_image
from .layout import Key, Place, find_passes


def read_passes(path: Path) -> dict[Key, LazyPasses]:
    """Read a file's passes by layer and view, as read-only floats with no other conversion."""
    image = read_image(path)
    return {
        key: LazyPasses({name: partial(pass_of, image, place) for name, place in places.items()})
        for key, places in find_passes(image.header).items()
    }


def pass_of(image: ImageFile, place: Place, window: oiio.ImageSpec | None = None) -> Array:
    """Return a pass as floats, cropped or padded with zeros to the data window of any `window`."""
    pixels = encoding.to_floats(image.parts[place.part][..., channel_index(place)])
    own = image.header.specs[place.part]
    if window is not None and window_of(window) != window_of(own):
        padded = np.zeros((window.height, window.width, len(place.channels)), pixels.dtype)
        padded[overlap(window, own)] = pixels[overlap(own, window)]
        pixels = padded
    return pixels[::-1]


def premultiplied_pass_of(image: ImageFile, place: Place, window: oiio.ImageSpec) -> Array:
    """Return a pass as `pass_of` does, but with premultiplied alpha."""
    values = pass_of(image, place, window)
    if place.letters == "rgba" and encoding.has_straight_alpha(image.header.specs[place.part]):
        return encoding.premultiplied(values)
    return values


def patch(pixels: Pixels, spec: oiio.ImageSpec, place: Place, values: Array) -> None:
    """Store a pass in a part's pixels, with the file's number type and kind of alpha.

    This is the inverse of `premultiplied_pass_of`, except that `values` has rows top-down.
    """
    if place.letters == "rgba" and encoding.has_straight_alpha(spec):
        hidden = encoding.to_floats(pixels[..., channel_index(place)])[..., :3]
        values = encoding.straightened(values, hidden)
    for index, channel in enumerate(place.channels):
        half = spec.channelformat(channel).basetype == oiio.HALF
        kind = np.float16 if half else pixels.dtype
        pixels[..., channel] = encoding.to_stored(values[..., index], kind)


def channel_index(place: Place) -> slice | list[int]:
    """Return an index for a pass's channels: a slice where possible, since that avoids a copy."""
    first, end = place.channels[0], place.channels[-1] + 1
    return slice(first, end) if place.channels == tuple(range(first, end)) else [*place.channels]


def window_of(spec: oiio.ImageSpec) -> tuple[int, int, int, int]:
    return spec.x, spec.y, spec.width, spec.height


def overlap(spec: oiio.ImageSpec, other: oiio.ImageSpec) -> tuple[slice, slice]:
    """Return the rows and columns of `spec`'s data window that also lie in `other`'s."""
    rows = np.clip([other.y - spec.y, other.y + other.height - spec.y], 0, spec.height)
    columns = np.clip([other.x - spec.x, other.x + other.width - spec.x], 0, spec.width)
    return slice(*rows), slice(*columns)
