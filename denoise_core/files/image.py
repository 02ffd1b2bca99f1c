"""An image file's headers and pixels, exactly as stored, through OpenImageIO."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
from numpy.typing import NDArray

from ..errors import NoMemoryError, QuellError, lacks_memory
from ..filter.arrays import MAX_SIDE
from .exr_header import newer_compression
from .formats import EXR

MAX_CHANNELS = 1024
MAX_PARTS = 1024
_NEWER_EXR_READER = "openexr:core"

Pixels = NDArray[Any]
"""The pixels of one part: height x width x channels, rows top-down, in the file's number type."""


@dataclass(frozen=True, eq=False)
class Header:
    path: Path
    format: str
    specs: tuple[oiio.ImageSpec, ...]
    """The header of each part of an EXR, or of each page of a TIFF."""
    mipmapped: bool
    modified: float


@dataclass(frozen=True, eq=False)
class ImageFile:
    header: Header
    parts: tuple[Pixels, ...]


def read_header(path: Path) -> Header:
    with _opened(path) as reader:
        return _header(path, reader)


def peek_header(path: Path) -> Header | None:
    """Read only the first part's header, or return None if the file is no image.

    Unlike `read_header`, it also accepts a file that is deep or truncated.
    """
    with suppress(QuellError), _opened(path) as reader:
        spec = oiio.ImageSpec(reader.spec())
        return Header(path, reader.format_name(), (spec,), False, path.stat().st_mtime)
    return None


def read_image(path: Path, *, writeable: bool = False) -> ImageFile:
    header = read_header(path)
    parts = tuple(read_parts(header))
    for pixels in parts:
        pixels.flags.writeable = writeable
    return ImageFile(header, parts)


def read_parts(header: Header) -> Iterator[Pixels]:
    # Use a fresh reader: OpenEXR 3.3 leaves an uncompressed row unfilled if it is read twice.
    with _opened(header.path) as reader:
        yield from (_pixels(reader, header, part) for part in range(len(header.specs)))


def limit_threads(count: int) -> None:
    """Limit the threads that OpenImageIO and OpenEXR use, for the whole process."""
    oiio.attribute("threads", count)
    oiio.attribute("exr_threads", count)


def id_channels(spec: oiio.ImageSpec) -> list[int]:
    """Return the indices of the 32-bit integer channels in a part that has floats too.

    The part's float array holds the raw bits of these channels, not their values.
    """
    return [index for index, kind in enumerate(spec.channelformats) if kind.basetype == oiio.UINT32]


def library_name(path: Path) -> str:
    try:
        return str(path).encode().decode()
    except UnicodeError:
        raise OSError(errno.EILSEQ, "its path is not valid UTF-8") from None


class _UnreadableError(Exception):
    """A file cannot be read. The message is a clause that says why, such as "it is empty"."""


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    reader = None
    try:
        reader = _open(path)
        yield reader
    except (OSError, MemoryError, _UnreadableError, UnicodeDecodeError) as error:
        if lacks_memory(error):
            raise NoMemoryError(f"Cannot read {path}: there is not enough memory.") from None
        if isinstance(error, OSError):
            raise QuellError(f"Cannot read {path}: {error.strerror}.") from None
        if (newer := newer_compression(path)) and _openexr_version() < newer[1]:
            raise QuellError(
                f"Cannot read {path}: it is compressed with {newer[0]}, which takes OpenEXR "
                f"{newer[1]}. Update OpenImageIO or Blender, or save it with ZIP."
            ) from None
        raise QuellError(f"Cannot read {path}: {error}.") from None
    finally:
        if reader:
            reader.close()


def _openexr_version() -> float:
    found = re.search(r"OpenEXR (\d+\.\d+)", oiio.get_string_attribute("library_list"))
    return float(found[1]) if found else 0


def _open(path: Path) -> oiio.ImageInput:
    if path.exists() and not path.is_file():
        raise _UnreadableError("it is not a file")
    with path.open("rb") as file:
        if not file.read(1):
            raise _UnreadableError("it is empty. Render or copy it again")
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    reader = oiio.ImageInput.open(library_name(path), config)
    if not reader and oiio.get_int_attribute(_NEWER_EXR_READER):
        oiio.geterror()
        oiio.attribute(_NEWER_EXR_READER, 0)  # Only the older reader handles subsampled chroma.
        reader = oiio.ImageInput.open(library_name(path), config)
        oiio.attribute(_NEWER_EXR_READER, 1)
    if not reader:
        raise _UnreadableError(
            f"it is no image, is damaged, or passes the limits of {MAX_SIDE} pixels a side and "
            f"{MAX_CHANNELS} channels ({_first_line(oiio.geterror())})"
        )
    return reader


def _header(path: Path, reader: oiio.ImageInput) -> Header:
    specs: list[oiio.ImageSpec] = []
    mipmapped = False
    while reader.seek_subimage(len(specs), 0):
        specs.append(oiio.ImageSpec(reader.spec()))
        _check_limits(specs[-1], len(specs))
        if reader.format_name() == EXR:
            _check_ends(reader, len(specs) - 1, specs[-1])
        elif reader.format_name() == "jpeg":
            _check_jpeg(reader, specs[-1])
        mipmapped |= reader.seek_subimage(len(specs) - 1, 1)
        reader.geterror()
    if not specs or len(specs) < specs[0].get_int_attribute("oiio:subimages"):
        raise _damaged(reader)
    reader.geterror()
    return Header(path, reader.format_name(), tuple(specs), mipmapped, path.stat().st_mtime)


def _check_limits(spec: oiio.ImageSpec, parts: int) -> None:
    if spec.deep or spec.depth > 1:
        kind = "a deep image" if spec.deep else "a volume"
        raise _UnreadableError(f"it is {kind}, and Quell denoises flat images. Flatten it first")
    if min(spec.width, spec.height, spec.nchannels) < 1:
        raise _UnreadableError("it has no pixels")
    for count, limit, what in (
        (max(spec.width, spec.height), MAX_SIDE, "pixels a side"),
        (spec.nchannels, MAX_CHANNELS, "channels"),
        (parts, MAX_PARTS, "parts"),
    ):
        if count > limit:
            raise _UnreadableError(f"it claims {count} {what}, and the limit is {limit}")
    _ = spec.channelnames  # raises unless they are UTF-8


def _check_ends(reader: oiio.ImageInput, part: int, spec: oiio.ImageSpec) -> None:
    """Read a part's first and last rows, to catch a truncated file before reading all of it."""
    for row in (spec.height - 1, 0):
        if spec.tile_width:
            x = spec.x + (spec.width - 1) // spec.tile_width * spec.tile_width
            y = spec.y + row // spec.tile_height * spec.tile_height
            right, bottom = spec.x + spec.width, spec.y + spec.height
            end = reader.read_tiles(
                part, 0, x, right, y, min(y + spec.tile_height, bottom), 0, 1, 0, 1
            )
        else:
            end = reader.read_scanlines(
                part, 0, spec.y + row, spec.y + row + 1, 0, 0, spec.nchannels
            )
        _checked(reader, end)


def _check_jpeg(reader: oiio.ImageInput, spec: oiio.ImageSpec) -> None:
    """Read a JPEG row by row, and raise if it is truncated.

    If it were read whole, a short file would be filled with grey to whatever size it claims.
    """
    for row in range(spec.height):
        _checked(reader, reader.read_scanline(row, 0, oiio.UINT8))


def _checked(reader: oiio.ImageInput, pixels: Pixels | None) -> Pixels:
    if pixels is None or reader.has_error:
        raise _damaged(reader)
    return pixels


def _pixels(reader: oiio.ImageInput, header: Header, part: int) -> Pixels:
    spec = header.specs[part]

    def read(reader: oiio.ImageInput, first: int, end: int, kind: Any) -> Pixels:
        pixels = _checked(reader, reader.read_image(part, 0, first, end, kind))
        return pixels.reshape(spec.height, spec.width, end - first)

    pixels = read(reader, 0, spec.nchannels, oiio.FLOAT if spec.channelformats else spec.format)
    for index in id_channels(spec):
        with _opened(header.path) as again:
            pixels.view(np.uint32)[..., index] = read(again, index, index + 1, oiio.UINT32)[..., 0]
    return pixels


def _damaged(reader: oiio.ImageInput) -> _UnreadableError:
    detail = _first_line(reader.geterror())
    return _UnreadableError(f"it is truncated or damaged ({detail}). Render or copy it again")


def _first_line(message: str) -> str:
    return message.strip().partition("\n")[0].rstrip(". ")
