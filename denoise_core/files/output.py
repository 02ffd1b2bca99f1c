"""The output file: the input, with the denoised passes in the place of the noisy ones."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..options import Options
from ..passes.frame import Denoised
from . import attributes, encoding
from .formats import EXR, converts, format_of
from .frames import Source
from .image import Header, Pixels
from .passes import overlap, patch
from .record import add_record, make_record
from .write import write_parts

_LOSSLESS = {
    EXR: ("none", "rle", "zips", "zip", "piz", "htj2k32", "htj2k256", "zstd"),
    "tiff": ("none", "packbits", "lzw", "zip"),
}


def write_denoised(
    source: Source, outcomes: Sequence[Denoised], target: Path, options: Options
) -> list[str]:
    """Returns a warning for each way in which the output's layout differs from the input's."""
    header = source.image.header
    if converts(header.path, target):
        return _convert(source, outcomes[0], target, options)
    specs, changes = _output_specs(header)
    add_record(specs[0], header.format, make_record(options, replaced_names(outcomes)))
    carried = attributes.set_aside(header, specs) if header.format == EXR else []
    write_parts(target, header.format, specs, _patched_parts(source, outcomes), carried)
    return changes


def replaced_names(outcomes: Sequence[Denoised]) -> list[str]:
    return [
        ".".join(filter(None, (outcome.frame.layer, name, outcome.frame.view)))
        for outcome in outcomes
        for name in outcome.passes
    ]


def _patched_parts(source: Source, outcomes: Sequence[Denoised]) -> Iterator[Pixels]:
    specs = source.image.header.specs
    for part, original in enumerate(source.image.parts):
        pixels = original
        for outcome in outcomes:
            picture = source.pictures[outcome.frame]
            window = specs[picture.places[picture.roles.color].part]
            for name, values in outcome.passes.items():
                if picture.places[name].part == part:
                    # The noisy pixels may still be steadying the next frames.
                    pixels = original.copy() if pixels is original else pixels
                    inside = values[::-1][overlap(window, specs[part])]
                    region = pixels[overlap(specs[part], window)]
                    patch(region, specs[part], picture.places[name], inside)
        yield pixels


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
        # It insists on a date. The input's makes every run write the same bytes.
        spec.attribute("DateTime", time.strftime("%Y:%m:%d %H:%M:%S", time.gmtime(modified)))
    if format == "jpeg":
        spec.attribute("compression", "jpeg:98")
        spec.attribute("jpeg:subsampling", "4:4:4")


def _convert(source: Source, outcome: Denoised, target: Path, options: Options) -> list[str]:
    """Another format gets the colour alone, with the curve and the alpha that it expects."""
    frame, header, format = outcome.frame, source.image.header, format_of(target) or EXR
    original = header.specs[source.pictures[frame].places[frame.roles.color].part]
    values = outcome.passes[frame.roles.color][::-1]
    has_alpha = values.shape[2] == 4 and format in (EXR, "tiff", "png")
    is_encoded = frame.srgb if options.srgb is None else options.srgb
    wants_curve = format in ("png", "jpeg")
    if has_alpha and (wants_curve or is_encoded):
        values = encoding.straightened(values)
    color = np.broadcast_to(values[..., :3], (*values.shape[:2], 3))
    if wants_curve != is_encoded:
        color = encoding.linear_to_srgb(color) if wants_curve else encoding.srgb_to_linear(color)
    pixels = np.concatenate([color, values[..., 3:]], axis=2) if has_alpha else color
    if has_alpha and is_encoded and not wants_curve:
        pixels = encoding.premultiplied(pixels)

    deep_png = format == "png" and original.format.basetype != oiio.UINT8
    kind = "uint16" if deep_png else "uint8" if wants_curve else "float"
    spec = oiio.ImageSpec(original.width, original.height, pixels.shape[2], kind)
    spec.attribute("oiio:UnassociatedAlpha", int(wants_curve))
    if format == EXR:
        spec.roi_full, spec.x, spec.y = original.roi_full, original.x, original.y
    _steer_writer(spec, format, header.modified)
    name = replaced_names([Denoised(frame, {frame.roles.color: values})])[0]
    add_record(spec, format, make_record(options, [name]))
    write_parts(
        target, format, [spec], [encoding.to_stored(pixels, "f4" if kind == "float" else kind)]
    )
    dropped = sum(each.nchannels for each in header.specs) > pixels.shape[2]
    lost = f"The output holds only {name}, as {''.join(spec.channelnames)}."
    return [f"{lost} Write the input's own format to keep the rest."] if dropped else []
