"""Converting a colour pass for another file format, or for display."""

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..filter.arrays import Array
from . import encoding
from .color import for_display, space_of, to_rec_709
from .formats import EXR
from .passes import overlap

FOR_DISPLAY = ("png", "jpeg")


def converted(
    values: Array, original: oiio.ImageSpec, format: str, *, is_encoded: bool, view: str | None
) -> tuple[oiio.ImageSpec, Array]:
    """Convert a colour pass for a file format, and return its new header and float pixels.

    `values` has rows top-down and premultiplied alpha. `is_encoded` says that it has the sRGB
    curve.
    """
    has_alpha = values.shape[2] == 4 and format in (EXR, "tiff", "png")
    wants_curve = format in FOR_DISPLAY
    if format != EXR:
        values = _in_display_window(values, original)
    if has_alpha and (wants_curve or is_encoded):
        values = encoding.straightened(values)
    color = np.broadcast_to(values[..., :3], (*values.shape[:2], 3))
    has_curve = is_encoded
    # Use the file's colour space only if the user has not overruled whether it is sRGB-encoded.
    if is_encoded == encoding.is_srgb(original) and (space := space_of(original)):
        color, has_curve = to_rec_709(color, space), False
    if wants_curve != has_curve or view:
        color = encoding.srgb_to_linear(color) if has_curve else color
        color = for_display(color, view) if wants_curve else color
    pixels = np.concatenate([color, values[..., 3:]], axis=2) if has_alpha else color
    if has_alpha and is_encoded and not wants_curve:
        pixels = encoding.premultiplied(pixels)

    deep_png = format == "png" and original.format.basetype != oiio.UINT8
    kind = "uint16" if deep_png else "uint8" if wants_curve else "float"
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], kind)
    spec.attribute("oiio:UnassociatedAlpha", int(wants_curve))
    if format == EXR:
        spec.roi_full, spec.x, spec.y = original.roi_full, original.x, original.y
    return spec, pixels


def _in_display_window(values: Array, spec: oiio.ImageSpec) -> Array:
    """Pad or crop pixels to the display window, so that auto-cropped frames all have one size."""
    if spec.roi == spec.roi_full or not spec.full_width * spec.full_height:
        return values
    display = oiio.ImageSpec(spec.roi_full, spec.format)
    whole = np.zeros((display.height, display.width, values.shape[2]), values.dtype)
    whole[overlap(display, spec)] = values[overlap(spec, display)]
    return whole
