"""Blender's metadata fields in EXR, PNG and JPEG files, edited without re-encoding the pixels."""

import mmap
import shutil
import struct
import zlib
from collections.abc import Mapping

from .atomic import replacing
from .exr_header import FLAGS, LONG_NAMES, SIZE, attribute_spans, header_end
from .formats import EXR
from .image import Header

WITH_FIELDS = (EXR, "png", "jpeg")
JPEG_LEAD = "Blender:"
_OFFSET = struct.Struct("<Q")
_PNG_HEADER_END = 33


def read_field(header: Header, name: str) -> str:
    """Return the text of a metadata field, or an empty string if the file does not have it."""
    return header.specs[0].get_string_attribute(JPEG_LEAD * (header.format == "jpeg") + name)


def add_fields(header: Header, fields: Mapping[str, str]) -> None:
    """Add metadata fields to a file. Those that it already has keep their text."""
    new = {name: text for name, text in fields.items() if not read_field(header, name)}
    added = b"".join(_encoded(header.format, *each) for each in new.items())
    # The file is closed before it is replaced, as Windows requires.
    with (
        replacing(header.path) as partial,
        header.path.open("rb") as old,
        partial.open("wb") as target,
    ):
        with mmap.mmap(old.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if header.format == EXR:
                start = _exr_start(data, added, any(len(name.encode()) > 31 for name in new))
            else:
                start = data[: _PNG_HEADER_END if header.format == "png" else _jpeg_end(data)]
                start += added
        target.write(start)
        old.seek(len(start) - len(added))
        shutil.copyfileobj(old, target)


def change_field(header: Header, name: str, text: str) -> None:
    """Overwrite a field's text in place. The new text must have the same length as the old."""
    old, new = (_encoded(header.format, name, each) for each in (read_field(header, name), text))
    with header.path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        if (at := data.find(old)) >= 0:
            data[at : at + len(old)] = new


def _encoded(format: str, name: str, text: str) -> bytes:
    key, value = name.encode(), text.encode()
    if format == EXR:
        return key + b"\0string\0" + SIZE.pack(len(value)) + value
    if format == "png":
        chunk = b"tEXt" + key + b"\0" + value
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    comment = JPEG_LEAD.encode() + key + b":" + value + b"\0"
    return b"\xff\xfe" + (len(comment) + 2).to_bytes(2) + comment


def _exr_start(data: mmap.mmap, added: bytes, has_long_names: bool) -> bytes:
    """Return an EXR's headers with `added` inserted, and its chunk offsets shifted to match."""
    at = max(span.stop for span in next(attribute_spans(data)).values())
    end = header_end(data)
    start = bytearray(data[:at] + added + data[at:end])
    start[FLAGS] |= LONG_NAMES * has_long_names
    first_chunk = len(data)
    while end < first_chunk:
        (offset,) = _OFFSET.unpack_from(data, end)
        start += _OFFSET.pack(offset + len(added))
        end, first_chunk = end + _OFFSET.size, min(first_chunk, offset)
    return bytes(start)


def _jpeg_end(data: mmap.mmap) -> int:
    """Return the offset at which a JPEG's application segments end. Comments must follow them."""
    at = 2
    while data[at + 1] >> 4 == 0xE:
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return at
