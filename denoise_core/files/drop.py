"""Taking passes out of an EXR."""

from collections.abc import Callable
from pathlib import Path

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from . import attributes
from .formats import EXR
from .image import read_image
from .layout import find_passes
from .write import write_parts


def drop_passes(path: Path, is_unwanted: Callable[[str, str], bool]) -> None:
    """Those for whose layer and name it says so. The file keeps its compression and attributes."""
    image = read_image(path)
    unwanted = {
        (place.part, channel)
        for (layer, _), places in find_passes(image.header).items()
        for name, place in places.items()
        if is_unwanted(layer, name)
        for channel in place.channels
    }
    if not unwanted:
        return
    specs = [oiio.ImageSpec(spec) for spec in image.header.specs]
    carried = attributes.set_aside(image.header, specs)
    kept = {
        part: channels
        for part, spec in enumerate(specs)
        if (channels := [c for c in range(spec.nchannels) if (part, c) not in unwanted])
    }
    write_parts(
        path,
        EXR,
        [_with_channels(specs[part], channels) for part, channels in kept.items()],
        (image.parts[part][..., channels] for part, channels in kept.items()),
        [carried[part] for part in kept],
    )


def _with_channels(spec: oiio.ImageSpec, channels: list[int]) -> oiio.ImageSpec:
    names, formats = spec.channelnames, spec.channelformats
    spec.nchannels, spec.alpha_channel, spec.z_channel = len(channels), -1, -1
    spec.channelnames = tuple(names[index] for index in channels)
    spec.channelformats = tuple(formats[index] for index in channels if formats)
    return spec
