"""Colour spaces and view transforms, through the OpenColorIO inside OpenImageIO."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import OptionError, QuellError
from ..filter.arrays import Array
from . import encoding

_BUILT_IN = "ocio://default"
# By the names that OpenColorIO's own configuration and Blender's share.
_REC_709 = "lin_rec709"
_PRIMARIES = {
    _REC_709: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    "ACEScg": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044),
    "ACES2065-1": (0.7347, 0.2653, 0, 1, 0.0001, -0.077),
    "Linear Rec.2020": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    "Linear P3-D65": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_PLAIN = ("", "linear", "scene_linear", "data", "raw", "unknown", "non-color")


def to_rec_709(color: Array, spec: oiio.ImageSpec) -> Array:
    """Linear values in the file's colour space, as linear values with the primaries of sRGB."""
    space = _space_of(spec)
    if space is None:
        return color
    for config in (_BUILT_IN, _config()):
        result = oiio.ImageBufAlgo.colorconvert(_buffer(color), space, _REC_709, colorconfig=config)
        if not result.geterror():
            return np.asarray(result.get_pixels(oiio.FLOAT))
    raise QuellError(
        f"Its colour space {space!r} is unknown. Set OCIO to a configuration that has it, "
        "or write an EXR."
    )


def for_display(color: Array, view: str | None) -> Array:
    """Linear Rec.709 through a view transform, or else through the plain sRGB curve."""
    if view is None:
        return encoding.linear_to_srgb(color)
    config, display, name = find_view(view)
    result = oiio.ImageBufAlgo.ociodisplay(
        _buffer(color), display, name, fromspace=_REC_709, colorconfig=config
    )
    if error := result.geterror():
        raise QuellError(f"The view {name} cannot be applied: {error.strip()}")
    return np.asarray(result.get_pixels(oiio.FLOAT))


def find_view(view: str) -> tuple[str, str, str]:
    """The configuration, its usual display, and the view's name there."""
    config = oiio.ColorConfig(source := _config())
    if error := config.geterror():
        raise QuellError(f"Cannot read the OpenColorIO configuration {source}: {error.strip()}")
    names = config.getViewNames()
    for name in names:
        if name.casefold() == view.strip().casefold():
            return source, config.getDefaultDisplayName(), name
    raise OptionError(
        f"There is no view {view!r} in {source}. There are: {', '.join(names)}. "
        "For others, set OCIO to a configuration, such as Blender's."
    )


def _config() -> str:
    """The user's, or else that of the Blender that is running or installed."""
    if chosen := os.environ.get("OCIO"):
        return chosen
    module = find_spec("bpy")
    for start in filter(None, (module.origin if module else None, shutil.which("blender"))):
        for folder in list(Path(start).resolve().parents)[:4]:
            for pattern in ("datafiles", "[0-9].*/datafiles"):
                if found := sorted(folder.glob(f"{pattern}/colormanagement/config.ocio")):
                    return str(found[-1])
    return _BUILT_IN


def _space_of(spec: oiio.ImageSpec) -> str | None:
    """None for Rec.709, which a file that says nothing is taken for."""
    if encoding.holds_integers(spec):
        return None
    named = spec.get_string_attribute("colorInteropID")
    if not named and (given := spec.getattribute("chromaticities")):
        fits = (
            name for name, each in _PRIMARIES.items() if np.allclose(given[:6], each, atol=0.002)
        )
        named = next(fits, "with the primaries " + ", ".join(f"{x:.3g}" for x in given[:6]))
    elif not named and spec.get_int_attribute("acesImageContainerFlag"):
        named = "ACES2065-1"
    named = named or spec.get_string_attribute("oiio:ColorSpace")
    is_plain = named.casefold() in _PLAIN or any(w in named.casefold() for w in ("709", "srgb"))
    return None if is_plain else named


def _buffer(color: Array) -> oiio.ImageBuf:
    return oiio.ImageBuf(np.ascontiguousarray(color, np.float32))
