"""The frames of one or two versions of a shot, as a screen shows them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
from numpy.typing import NDArray

from ..errors import QuellError
from ..files import encoding
from ..files.convert import converted
from ..files.frames import PassChoice, read_source
from ..files.image import read_header
from ..files.layout import find_passes
from ..files.output import full_name
from ..files.survey import COMPOSITE
from ..filter.repair import repaired
from ..passes.roles import find_role
from .views import Version

Bytes = NDArray[np.uint8]
"""An 8-bit RGB picture: height x width x 3, rows top-down."""

# A built-in font, since neither Blender's OpenImageIO nor PyPI's is sure to find one. Each glyph
# has five rows, and each digit holds the three dots of a row as bits.
_DOTS = "75557 26227 71747 71717 55711 74717 74757 71111 75757 75717 00700 25755 65656 00000"
_GLYPHS = dict(zip("0123456789-AB ", _DOTS.split(), strict=True))


def frames_to_review(
    versions: Sequence[Version],
    numbers: Sequence[int],
    *,
    wipe: float | None,
    view: str | None,
    color: str | None,
    width: int | None,
    on_pass: Callable[[str], object],
) -> Iterator[Bytes]:
    """Yield a labelled picture for each frame number, all at the size of the first picture.

    Two versions lie side by side, or share one picture that is split at `wipe`. `on_pass` is called
    with the name of each pass that is shown from a view layer.
    """
    size = None
    for number in numbers:
        pictures = [_shown(version[number], view, color, on_pass) for version in versions]
        if size is None:
            rows, columns, _ = pictures[0].shape
            shrink = min((width or columns) / columns, 1)
            size = max(round(rows * shrink), 1), max(round(columns * shrink), 1)
        first, *others = (_resized(each, size) for each in pictures)
        _label(first, f"A {number}" if others else str(number))
        for second in others:
            _label(second, f"B {number}", on_right=wipe is not None)
            if wipe is None:
                first = np.hstack([first, second])
            else:
                edge = round(wipe * size[1])
                first[:, edge:], first[:, max(edge - 1, 0) : edge] = second[:, edge:], 255
        yield first


def contact_sheet(frames: Sequence[Bytes]) -> Bytes:
    """Lay the frames out in a grid that is about as wide as it is high."""
    height, width, _ = frames[0].shape
    columns = min(max(round((len(frames) * height / width) ** 0.5), 1), len(frames))
    cells = [np.pad(each, ((1, 1), (1, 1), (0, 0))) for each in frames]
    cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
    return np.vstack([np.hstack(cells[at : at + columns]) for at in range(0, len(cells), columns)])


def _shown(
    path: Path, view: str | None, color: str | None, on_pass: Callable[[str], object]
) -> NDArray[np.float32]:
    """Read a file's picture as a screen shows it, over black.

    That is the pass `color` if given, else the compositor's result, else the first colour pass.
    """
    try:
        color = color or _composite(path)
        source = read_source(
            path, PassChoice({"albedo": "none"} | ({"color": color} if color else {}))
        )
        frame, picture = next(iter(source.pictures.items()))
        if frame.layer:
            on_pass(full_name(frame, frame.roles.color))
        spec = source.image.header.specs[picture.places[frame.roles.color].part]
        values = repaired(frame.passes[frame.roles.color])[::-1]
        return converted(values, spec, "jpeg", is_encoded=frame.srgb, view=view)[1]
    except QuellError as error:
        raise QuellError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _composite(path: Path) -> str | None:
    for (layer, _), places in find_passes(read_header(path)).items():
        if layer == COMPOSITE:
            return f"{layer}.{find_role('color', places)}"
    return None


def _resized(picture: NDArray[np.float32], size: tuple[int, int]) -> Bytes:
    if picture.shape[:2] != size:
        whole = oiio.ImageBuf(np.ascontiguousarray(picture.clip(0, 1), np.float32))
        region = oiio.ROI(0, size[1], 0, size[0], 0, 1, 0, 3)
        picture = np.asarray(oiio.ImageBufAlgo.resize(whole, roi=region).get_pixels(oiio.FLOAT))
    return np.ascontiguousarray(encoding.to_stored(picture, np.uint8))


def _label(picture: Bytes, text: str, *, on_right: bool = False) -> None:
    """Draw the text into a bottom corner of the picture, in white on black."""
    dots = np.hstack(
        [[[int(row) >> bit & 1 for bit in (2, 1, 0, 3)] for row in _GLYPHS[c]] for c in text]
    )
    zoom = max(len(picture) // 200, 1) + (len(picture) >= 100)
    label = np.pad(dots, ((1, 1), (1, 0))).repeat(zoom, 0).repeat(zoom, 1)
    label = label[: len(picture), : picture.shape[1], None]
    columns = slice(-label.shape[1], None) if on_right else slice(label.shape[1])
    picture[-len(label) :, columns] = 255 * label
