"""A strict reader, and a writer, of TZA, the format of Open Image Denoise's weights.

All little-endian. Header: u16 magic, u8 major version, u8 minor version, u64 offset of the table.
Table: u32 count, then for each tensor u16 name length, name, u8 rank, u32 for each dimension,
a layout letter for each dimension, a type letter, u64 offset of the data.
"""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import QuellError

Tensors = dict[str, NDArray[np.float32]]

MAGIC = b"\xd7\x41"
MAJOR_VERSION = 2
# The largest official file has 7.7 MB in 38 tensors.
MAX_BYTES = 256_000_000
MAX_TENSORS = 1024
_ALIGNMENT = 64
_LAYOUTS = (b"x", b"oihw")
_TYPES: dict[bytes, np.dtype[Any]] = {b"f": np.dtype("<f4"), b"h": np.dtype("<f2")}


class _Cursor:
    def __init__(self, data: bytes, offset: int) -> None:
        self.data, self.offset = data, offset

    def take(self, layout: str) -> tuple[Any, ...]:
        start, self.offset = self.offset, self.offset + struct.calcsize("<" + layout)
        if self.offset > len(self.data):
            raise QuellError("it is truncated")
        return struct.unpack_from("<" + layout, self.data, start)


def read_tza(path: Path) -> Tensors:
    """Read a file's tensors. An error's message is a clause for the caller to put in context."""
    try:
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size, MAX_BYTES) + 1)
    except OSError as error:
        raise QuellError(str(error.strerror).lower()) from None
    return parse_tza(data)


def parse_tza(data: bytes) -> Tensors:
    if not data.startswith(MAGIC):
        raise QuellError("it is not a TZA file")
    if len(data) > MAX_BYTES:
        raise QuellError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
    major, _minor, table_offset = _Cursor(data, len(MAGIC)).take("BBQ")
    if major != MAJOR_VERSION:
        raise QuellError(f"it is TZA version {major}, and Quell reads version {MAJOR_VERSION}")
    table = _Cursor(data, table_offset)
    (count,) = table.take("I")
    if count > MAX_TENSORS:
        raise QuellError(f"it claims {count} tensors, and the limit is {MAX_TENSORS}")
    views = dict(_read_entry(table) for _ in range(count))
    if len(views) < count:
        raise QuellError("two of its tensors have the same name")
    if sum(view.nbytes for view in views.values()) > len(data):
        raise QuellError("its tensors overlap")
    for name, view in views.items():
        if not np.isfinite(view).all():
            raise QuellError(f"its tensor {name!r} holds NaN or infinity")
    return {name: view.astype(np.float32) for name, view in views.items()}


def format_tza(tensors: Tensors) -> bytes:
    """Encode tensors as a TZA file, in half precision: Open Image Denoise reads no other."""
    header = struct.Struct("<2sBBQ")
    data, table = bytearray(header.size), bytearray(struct.pack("<I", len(tensors)))
    for name, values in tensors.items():
        data += bytes(-len(data) % _ALIGNMENT)
        text, rank = name.encode(), values.ndim
        entry = len(text), text, rank, *values.shape, _LAYOUTS[rank > 1], b"h", len(data)
        table += struct.pack(f"<H{len(text)}sB{rank}I{rank}scQ", *entry)
        data += values.astype(_TYPES[b"h"]).tobytes()
    header.pack_into(data, 0, MAGIC, MAJOR_VERSION, 0, len(data))
    return bytes(data + table)


def _read_entry(table: _Cursor) -> tuple[str, NDArray[Any]]:
    (length,) = table.take("H")
    encoded_name, rank = table.take(f"{length}sB")
    name = encoded_name.decode(errors="replace")
    *shape, layout, type_letter, offset = table.take(f"{rank}I{rank}scQ")
    if layout not in _LAYOUTS or type_letter not in _TYPES or 0 in shape:
        raise QuellError(f"its tensor {name!r} has an invalid layout, type or shape")
    dtype, size = _TYPES[type_letter], math.prod(shape)
    if offset + size * dtype.itemsize > len(table.data):
        raise QuellError(f"its tensor {name!r} runs past the end of the file")
    return name, np.frombuffer(table.data, dtype, size, offset).reshape(shape)
