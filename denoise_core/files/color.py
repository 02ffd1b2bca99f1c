"""Colour spaces and view transforms, through the OpenColorIO inside OpenImageIO."""

import atexit
import json
import os
import re
import shutil
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import OptionError, QuellError
from ..filter.arrays import Array
from . import encoding

_BUILT_IN = "ocio://default"
# Colour spaces go by the names that OpenColorIO's own configuration and Blender's share.
_REC_709 = "lin_rec709"
_PRIMARIES = {
    _REC_709: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    "ACEScg": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044),
    "ACES2065-1": (0.7347, 0.2653, 0, 1, 0.0001, -0.077),
    "Linear Rec.2020": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    "Linear P3-D65": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_PLAIN = ("", "linear", "scene_linear", "data", "raw", "unknown", "non-color")
_LINEAR_709 = re.compile(r"lin(ear)?[ _]?(rec\.?709|srgb).*")
_INTEROP_STATE = re.compile("_(scene|display)$")
_VERSION = re.compile(r"^ocio_profile_version: *2\.(\d+)", re.MULTILINE)
# Matches the keys that OpenColorIO 2.5 added to a colour space, and the lines indented below them.
_DESCRIPTIONS = re.compile(r"^( +)(interop_id|interchange):.*\n(\1 .*\n)*", re.MULTILINE)


def to_rec_709(color: Array, space: str) -> Array:
    """Convert colour from the named colour space to linear Rec.709, the primaries of sRGB."""
    # Older configurations know an interop ID only with the suffix _scene, or with no suffix.
    names = space, _INTEROP_STATE.sub("_scene", space), _INTEROP_STATE.sub("", space)
    for config, name in product((_BUILT_IN, _config()), names):
        result = oiio.ImageBufAlgo.colorconvert(
            _buffer(color), name, _REC_709, colorconfig=_readable(config)
        )
        if not result.geterror():
            return np.asarray(result.get_pixels(oiio.FLOAT))
    raise QuellError(
        f"Its colour space {space!r} is unknown. Set OCIO to a configuration that has it, "
        "or write an EXR."
    )


def for_display(color: Array, view: str | None) -> Array:
    """Apply a view transform to linear Rec.709 colour, or the plain sRGB curve if there is none."""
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
    """Look up a view transform, and return the configuration, its default display and the name."""
    config = oiio.ColorConfig(_readable(source := _config()))
    if error := config.geterror():
        raise QuellError(f"Cannot read the OpenColorIO configuration {source}: {error.strip()}")
    names = config.getViewNames()
    for name in names:
        if name.casefold() == view.strip().casefold():
            return _readable(source), config.getDefaultDisplayName(), name
    raise OptionError(
        f"There is no view {view!r} in {source}. There are: {', '.join(names)}. "
        "For others, set OCIO to a configuration, such as Blender's."
    )


def _config() -> str:
    """Find the OpenColorIO configuration: that in `OCIO`, else Blender's, else the built-in one."""
    if chosen := os.environ.get("OCIO"):
        return chosen
    module = find_spec("bpy")
    for start in filter(None, (module.origin if module else None, shutil.which("blender"))):
        for folder in list(Path(start).resolve().parents)[:4]:
            for pattern in ("datafiles", "[0-9].*/datafiles"):
                if found := sorted(folder.glob(f"{pattern}/colormanagement/config.ocio")):
                    return str(found[-1])
    return _BUILT_IN


@cache
def _readable(config: str) -> str:
    """Return a configuration that the installed OpenColorIO can read.

    One that is too new, as Blender 5's is for OpenImageIO 3.0, is copied with a lower version
    number.
    """
    path = Path(config)
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    major, minor, *_ = oiio.get_string_attribute("opencolorio_version").split(".")
    if major != "2" or not (found := _VERSION.search(text)) or int(found[1]) <= int(minor):
        return config
    text = _DESCRIPTIONS.sub("", _VERSION.sub(f"ocio_profile_version: 2.{minor}", text))
    if search := re.search(r"^search_path: *(\S.*)", text, re.MULTILINE):
        folders = [str(path.absolute().parent / each) for each in search[1].strip("\"'").split(":")]
        text = text.replace(search[0], f"search_path: {json.dumps(folders, ensure_ascii=False)}")
    copy = Path(mkdtemp(prefix="quell-ocio-"), path.name)
    atexit.register(shutil.rmtree, copy.parent, ignore_errors=True)
    copy.write_text(text, "utf-8")
    return str(copy)


def space_of(spec: oiio.ImageSpec) -> str | None:
    """Return the name of the colour space that a header states, or None for Rec.709.

    A file that states none is taken for Rec.709, and for linear if it holds floats.
    """
    # OpenImageIO guesses this attribute from the format if the file states no colour space.
    guess = spec.get_string_attribute("oiio:ColorSpace")
    if re.fullmatch(".*709.*|(lin_)?srgb", guess, re.IGNORECASE):
        guess = ""
    if encoding.holds_integers(spec):
        return guess if _INTEROP_STATE.search(guess) else None
    named = spec.get_string_attribute("colorInteropID")
    if not named and (given := spec.getattribute("chromaticities")):
        fits = (
            name for name, each in _PRIMARIES.items() if np.allclose(given[:6], each, atol=0.002)
        )
        named = next(fits, "with the primaries " + ", ".join(f"{x:.3g}" for x in given[:6]))
    elif not named and spec.get_int_attribute("acesImageContainerFlag"):
        named = "ACES2065-1"
    plain = (named := named or guess).casefold()
    return None if plain in _PLAIN or _LINEAR_709.fullmatch(plain) else named


def _buffer(color: Array) -> oiio.ImageBuf:
    return oiio.ImageBuf(np.ascontiguousarray(color, np.float32))
