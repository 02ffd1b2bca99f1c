"""A file as one plain array with rows top-down, read and written by `oidnDenoise`'s rules."""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import QuellError
from ..filter.arrays import Array
from . import encoding
from .image import library_name, read_image
from .portable import KINDS, read_portable, write_portable
from .write import write_parts

_LINEAR = (".pfm", ".phm", ".exr", ".hdr")


def read_plain(path: Path, *, linearise: bool, dtype: str | None) -> Array:
    """Read a file's first three channels. Without a `dtype`, half floats stay half floats."""
    if path.suffix.lower() in KINDS:
        pixels = read_portable(path)
    else:
        image = read_image(path)
        spec, pixels = image.header.specs[0], encoding.to_floats(image.parts[0][..., :4])
        if spec.alpha_channel == 3 and encoding.has_straight_alpha(spec):
            pixels = encoding.premultiplied(pixels)
        half = spec.channelformat(0).basetype == oiio.HALF
        pixels, dtype = pixels[..., :3], dtype or ("float16" if half else "float32")
    if linearise and path.suffix.lower() not in _LINEAR:
        pixels = encoding.srgb_to_linear(pixels)
    with np.errstate(over="ignore"):
        return pixels.astype(dtype or pixels.dtype, copy=False)


def write_plain(path: Path, pixels: Array, *, is_linear: bool) -> None:
    suffix = path.suffix.lower()
    if suffix in KINDS:
        write_portable(path, pixels)
        return
    if is_linear and suffix not in _LINEAR:
        pixels = encoding.linear_to_srgb(pixels)
    if suffix == ".ppm":
        pixels = (pixels.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
    kind = {"e": "half", "f": "float", "B": "uint8"}[pixels.dtype.char]
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], kind)
    write_parts(path, writable_format(path), [spec], [pixels])


def writable_format(path: Path) -> str:
    if path.suffix.lower() in KINDS:
        return "pnm"
    writer = oiio.ImageOutput.create(library_name(path)) if path.suffix else None
    if not writer:
        oiio.geterror()
        raise QuellError(
            f"Cannot write {path}: its suffix names no image format. Try .pfm or .exr."
        )
    return writer.format_name()
