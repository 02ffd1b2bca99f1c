"""Reading an EXR's header as bytes, for the details that OpenImageIO does not expose."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SIZE = struct.Struct("<I")
# The offset of the byte that holds the file's flags, and the bits of two flags.
FLAGS, LONG_NAMES, _MULTIPART = 5, 0x04, 0x10
_MAGIC = b"v/1\x01"
# Compressions by their code in the header, each with the OpenEXR release that introduced it.
_NEWER_COMPRESSIONS = {10: ("HTJ2K", 3.4), 11: ("HTJ2K", 3.4), 12: ("LJ2K", 3.5), 13: ("ZSTD", 3.5)}


def newer_compression(path: Path) -> tuple[str, float] | None:
    """Return a file's compression and the OpenEXR version that it needs, if it is a recent one."""
    with (
        suppress(OSError, ValueError, LookupError, struct.error),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        if data[:4] == _MAGIC:
            codes = (data[part[b"compression"]][-1] for part in attribute_spans(data))
            return next(filter(None, map(_NEWER_COMPRESSIONS.get, codes)), None)
    return None


def attribute_spans(data: mmap.mmap) -> Iterator[dict[bytes, slice]]:
    """Yield the byte range of each attribute by name, for each part of the file.

    A range covers the attribute's name, its type, the size of its value, and the value.
    """
    at = 8
    while data[at]:
        part = {}
        while data[at]:
            name_end = data.find(b"\0", at)
            size_at = data.find(b"\0", name_end + 1) + 1
            if not 0 <= name_end < size_at:
                raise ValueError("The header is cut short.")
            end = size_at + SIZE.size + SIZE.unpack_from(data, size_at)[0]
            part[data[at:name_end]], at = slice(at, end), end
        yield part
        if not data[FLAGS] & _MULTIPART:
            return
        at += 1


def header_end(data: mmap.mmap) -> int:
    """Return the offset at which the headers end and the table of chunks starts.

    A zero byte ends each part's header, and another ends the list of parts in a multipart file.
    """
    last = max(span.stop for part in attribute_spans(data) for span in part.values())
    return last + 1 + bool(data[FLAGS] & _MULTIPART)
