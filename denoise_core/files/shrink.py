"""Filtering a file of subpixels, rendered at N times the size, down to the output's size."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import QuellError
from ..filter.pixel_filter import PixelFilter
from ..passes.buffers import LazyPasses
from ..passes.filter_down import FilterDown, is_picked
from .image import ImageFile
from .layout import find_passes
from .passes import patch, premultiplied_pass_of
from .record import noisy_copies


def aligned(image: ImageFile, count: int) -> ImageFile:
    """Pad each data window of a subpixel image, so that it covers whole pixels of the output."""
    specs, parts = [], []
    for spec, pixels in zip(_copied_specs(image), image.parts, strict=True):
        if spec.full_width % count or spec.full_height % count:
            raise QuellError(
                f"It has {spec.full_width} x {spec.full_height} pixels, which is no multiple of "
                f"{count}. With --subpixels {count}, render at {count} times the size you want."
            )
        top, left = (spec.y - spec.full_y) % count, (spec.x - spec.full_x) % count
        margins = (top, -(top + spec.height) % count), (left, -(left + spec.width) % count), (0, 0)
        parts.append(np.pad(pixels, margins, "edge") if np.any(margins) else pixels)
        spec.y, spec.x = spec.y - top, spec.x - left
        spec.height, spec.width = parts[-1].shape[:2]
        specs.append(spec)
    return ImageFile(replace(image.header, specs=tuple(specs)), tuple(parts))


def shrunk(image: ImageFile, pixel_filter: PixelFilter, aovs: Collection[str]) -> ImageFile:
    """Filter an `aligned` image down to the output's size.

    Depths and IDs are not filtered: each pixel takes the exact value of one of its subpixels.
    """
    specs = tuple(_copied_specs(image))
    for spec in specs:
        for name in ("x", "y", "width", "height"):
            for field in (name, f"full_{name}"):
                setattr(spec, field, getattr(spec, field) // pixel_filter.count)
    # Flip the rows to pick the same subpixels as in passes, whose rows are bottom-up.
    parts = tuple(pixel_filter.pick(pixels[::-1])[::-1] for pixels in image.parts)
    copies = noisy_copies(image.header)
    for (layer, _), places in find_passes(image.header).items():
        for part in {place.part for place in places.values()}:
            window = image.header.specs[part]
            makers = {
                name: partial(premultiplied_pass_of, image, at, window)
                for name, at in places.items()
            }
            down = FilterDown(LazyPasses(makers), pixel_filter, copies.get(layer, {}), aovs)
            for name, place in places.items():
                is_filtered = name in aovs or not is_picked(name, len(place.channels))
                if place.part == part and is_filtered:
                    patch(parts[part], specs[part], place, down(name)[::-1])
    return ImageFile(replace(image.header, specs=specs), parts)


def _copied_specs(image: ImageFile) -> Iterator[oiio.ImageSpec]:
    return map(oiio.ImageSpec, image.header.specs)
