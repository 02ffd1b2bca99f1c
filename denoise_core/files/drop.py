"""Taking passes out of an EXR."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import QuellError
from ..passes.names import is_copy, is_denoising_data, matching
from . import attributes
from .formats import EXR
from .image import Header, Pixels, read_image
from .layout import find_passes
from .record import ATTRIBUTE, noisy_copies
from .survey import LayerView, survey
from .write import write_parts

IsUnwanted = Callable[[str, str], bool]
"""A function that says whether to drop a pass, given its layer and its name."""


def unwanted_by(
    words: Iterable[str],
    header: Header,
    chosen: Mapping[str, str],
    pictures: Iterable[LayerView] | None = None,
) -> IsUnwanted:
    """Return a test for the passes that `--drop` names, or that its `guides` and `noisy` mean."""
    pictures = list(survey(header, chosen) if pictures is None else pictures)
    there = {(layer, name) for (layer, _), places in find_passes(header).items() for name in places}
    names = {name for _, name in there}
    unwanted: set[tuple[str, str | None]] = set()
    guides = {
        (each.layer, name) for each in pictures for name in (each.roles.albedo, each.roles.normal)
    }
    colors = {(each.layer, each.roles.color) for each in pictures}
    for word in words:
        if word.casefold() == "noisy":
            copies = noisy_copies(header)
            unwanted |= {key for key in there - colors if is_copy(key[1], copies.get(key[0], {}))}
            continue
        if word.casefold() == "guides":
            unwanted |= {key for key in there - colors if is_denoising_data(key[1])}
            unwanted |= guides
            continue
        found = {
            (layer, name)
            for layer, name in there
            if name in matching(word.removeprefix(f"{layer}."), names)
        }
        if not found:
            raise QuellError(
                f"There is no pass {word!r} to drop. There are: {', '.join(sorted(names))}."
            )
        if found & colors:
            raise QuellError(f"The pass {word!r} is the picture itself. Leave it out of --drop.")
        unwanted |= found
    return lambda layer, name: (layer, name) in unwanted


def drop_passes(path: Path, is_unwanted: IsUnwanted, compression: str = "") -> None:
    """Rewrite an EXR without the unwanted passes.

    The file keeps its attributes, and its compression unless another is given.
    """
    image = read_image(path)
    header = image.header
    if not compression and not any(
        is_unwanted(layer, n) for (layer, _), names in find_passes(header).items() for n in names
    ):
        return
    specs = [oiio.ImageSpec(spec) for spec in header.specs]
    record = specs[0].get_string_attribute(ATTRIBUTE)
    carried = attributes.extract(header, specs)
    specs, parts, carried = without_passes(header, specs, image.parts, carried, is_unwanted)
    for spec in specs if compression else ():
        # As in Blender, data parts get no DWA, which would compress their Y channel as brightness.
        has_color = any(name.endswith(".R") for name in spec.channelnames)
        is_harmful = compression.startswith("dwa") and not has_color
        spec.attribute("compression", "zip" if is_harmful else compression)
    if record:
        specs[0].attribute(ATTRIBUTE, record)
    write_parts(path, EXR, specs, parts, carried)


def without_passes(
    header: Header,
    specs: Sequence[oiio.ImageSpec],
    parts: Iterable[Pixels],
    carried: Sequence[bytes],
    is_unwanted: IsUnwanted,
) -> tuple[list[oiio.ImageSpec], Iterable[Pixels], list[bytes]]:
    """Remove the unwanted passes from the specs, pixels and attributes for `write_parts`.

    A part that is left with no channels is removed too.
    """
    unwanted = {
        (place.part, channel)
        for (layer, _), places in find_passes(header).items()
        for name, place in places.items()
        if is_unwanted(layer, name)
        for channel in place.channels
    }
    kept = {
        part: channels
        for part, spec in enumerate(specs)
        if (channels := [c for c in range(spec.nchannels) if (part, c) not in unwanted])
    }
    return (
        [_with_channels(specs[part], channels) for part, channels in kept.items()],
        (pixels.take(kept[part], axis=2) for part, pixels in enumerate(parts) if part in kept),
        [each for part, each in enumerate(carried) if part in kept],
    )


def _with_channels(spec: oiio.ImageSpec, channels: list[int]) -> oiio.ImageSpec:
    names, formats = spec.channelnames, spec.channelformats
    spec.nchannels, spec.alpha_channel, spec.z_channel = len(channels), -1, -1
    spec.channelnames = tuple(names[index] for index in channels)
    spec.channelformats = tuple(formats[index] for index in channels if formats)
    return spec
