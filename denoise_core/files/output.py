"""The output file: the input, with the denoised passes in the place of the noisy ones."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..filter.arrays import Array
from ..options import Options
from ..passes.buffers import RenderBuffers
from ..pipeline import Denoised
from . import attributes, encoding
from .convert import converted
from .drop import unwanted_by, without_passes
from .formats import EXR, converts, format_of
from .frames import SourceFile
from .image import Header, Pixels
from .passes import overlap, patch
from .record import add_record, make_record, noisy_copies
from .traces import SHARED_SAMPLE
from .write import write_parts

_LOSSLESS = {
    EXR: ("none", "rle", "zips", "zip", "piz", "htj2k32", "htj2k256", "zstd"),
    "tiff": ("none", "packbits", "lzw", "zip"),
}


@dataclass(frozen=True)
class Delivery:
    """How an output is to be written."""

    target: Path
    made_from: object
    drop: Sequence[str]
    view: str | None
    check: Callable[[], None]
    """Is called just before the target is replaced, and may raise to prevent that."""


def write_denoised(
    source: SourceFile, outcomes: Sequence[Denoised], delivery: Delivery, options: Options
) -> list[str]:
    """Write the output, and return a warning for each way its layout differs from the input's."""
    header = source.image.header
    if converts(header.path, delivery.target) or delivery.view:
        return _convert(source, outcomes[0], delivery, options)
    specs, changes = _output_specs(header)
    carried = attributes.extract(header, specs) if header.format == EXR else []
    parts: Iterable[Pixels] = _patched_parts(source, outcomes)
    has_shared_sample = any(each.shared_sample is not None for each in source.pictures)
    if dropped := [*delivery.drop, *[SHARED_SAMPLE] * has_shared_sample]:
        is_unwanted = unwanted_by(dropped, header, {}, source.pictures.values())
        specs, parts, carried = without_passes(header, specs, parts, carried, is_unwanted)
    record = make_record(
        options, replaced_names(outcomes), delivery.made_from, noisy_copies(header)
    )
    add_record(specs[0], header.format, record)
    write_parts(delivery.target, header.format, specs, parts, carried, delivery.check)
    return changes


def full_name(frame: RenderBuffers, name: str) -> str:
    return ".".join(filter(None, (frame.layer, name, frame.view)))


def replaced_names(outcomes: Sequence[Denoised]) -> list[str]:
    return [full_name(outcome.buffers, name) for outcome in outcomes for name in outcome.passes]


def _patched_parts(source: SourceFile, outcomes: Sequence[Denoised]) -> Iterator[Pixels]:
    specs = source.image.header.specs
    for part, original in enumerate(source.image.parts):
        pixels = original
        for outcome in outcomes:
            picture = source.pictures[outcome.buffers]
            window = source.window(picture)
            for name, values in _changes(outcome, picture.places):
                # A disposable pass may have been denoised in place, and then needs no copying.
                if picture.places[name].part != part or np.may_share_memory(values, original):
                    continue
                # Read-only pixels are still in use, as by neighbouring frames, so patch a copy.
                if pixels is original and not pixels.flags.writeable:
                    pixels = original.copy()
                inside = values[::-1][overlap(window, specs[part])]
                region = pixels[overlap(specs[part], window)]
                patch(region, specs[part], picture.places[name], inside)
        yield pixels


def _changes(outcome: Denoised, stored: Collection[str]) -> Iterator[tuple[str, Array]]:
    """Yield the name and the pixels of each pass to replace in the output.

    With subpixels, that includes the passes that stay noisy. Plain filtering down has left their
    neighbouring pixels sharing noise, so they are replaced by versions with independent noise.
    """
    yield from outcome.passes.items()
    if outcome.buffers.pixel_filter:
        noisy = (name for name in outcome.buffers.noisy_pass_names if name not in outcome.passes)
        yield from ((name, outcome.noisy[name]) for name in noisy if name in stored)


def _output_specs(header: Header) -> tuple[list[oiio.ImageSpec], list[str]]:
    specs = [oiio.ImageSpec(spec) for spec in header.specs]
    changes = []
    if header.mipmapped:
        changes.append("The output has the full-size picture alone, without the mipmap levels.")
    if len({spec.tile_width > 0 for spec in specs}) > 1:
        changes.append("The input mixes tiled and untiled parts. The output has no tiles.")
        for spec in specs:
            spec.tile_width = spec.tile_height = 0
    for spec in specs:
        compression = spec.get_string_attribute("compression", "none").partition(":")[0]
        if compression not in _LOSSLESS.get(header.format, [compression]):
            changes.append(
                f"The output is compressed with ZIP, since {compression.upper()} would lose "
                "detail a second time."
            )
            spec.attribute("compression", "zip")
        if spec.get_int_attribute("openexr:luminancechroma"):
            changes.append("The output holds RGB instead of luminance and subsampled chroma.")
        _steer_writer(spec, header.format, header.modified)
    return specs, list(dict.fromkeys(changes))


def _steer_writer(spec: oiio.ImageSpec, format: str, modified: float) -> None:
    """Keep OpenImageIO from adding what the input did not have."""
    if format in _LOSSLESS and spec.getattribute("DateTime") is None:
        # OpenImageIO insists on a date. Using the input's makes every run write the same bytes.
        spec.attribute("DateTime", time.strftime("%Y:%m:%d %H:%M:%S", time.gmtime(modified)))
    if format == "jpeg":
        spec.attribute("compression", "jpeg:98")
        spec.attribute("jpeg:subsampling", "4:4:4")


def _convert(
    source: SourceFile, outcome: Denoised, delivery: Delivery, options: Options
) -> list[str]:
    """Write only the colour pass, converted to the target's format. Warn if more was there."""
    frame, header = outcome.buffers, source.image.header
    format, name = format_of(delivery.target) or EXR, full_name(frame, frame.roles.color)
    original = header.specs[source.pictures[frame].places[frame.roles.color].part]
    is_encoded = frame.srgb if options.srgb is None else options.srgb
    inside = overlap(source.window(source.pictures[frame]), original)
    values = outcome.passes[frame.roles.color][::-1][inside]
    spec, pixels = converted(values, original, format, is_encoded=is_encoded, view=delivery.view)
    _steer_writer(spec, format, header.modified)
    add_record(spec, format, make_record(options, [name], delivery.made_from))
    stored = encoding.to_stored(pixels, str(spec.format).replace("float", "f4"))
    write_parts(delivery.target, format, [spec], [stored], check=delivery.check)
    dropped = sum(each.nchannels for each in header.specs) > pixels.shape[2]
    lost = f"The output holds only {name}, as {''.join(spec.channelnames)}."
    return [f"{lost} Write the input's own format to keep the rest."] if dropped else []
