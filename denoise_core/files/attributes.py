"""Carrying an EXR's attributes over to the output, byte for byte.

OpenImageIO renames some (V-Ray's `cameraTransform`) and drops those of types that it does not know.
So it is given a dummy date as long as all of them together, which is overwritten with the
attributes in the finished file.
"""

import mmap
from collections.abc import Sequence
from pathlib import Path

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from .exr_header import FLAGS, LONG_NAMES, SIZE, attribute_spans
from .image import Header
from .record import ATTRIBUTE, FROM_RENDER, TRACE_NOTE

# These attributes describe how the output is stored or was made, so they are not carried over.
_WRITTEN = {
    *(b"channels", b"chunkCount", b"compression", b"dataWindow", b"displayWindow", b"lineOrder"),
    *(b"dwaCompressionLevel", b"pixelAspectRatio", b"screenWindowCenter", b"screenWindowWidth"),
    *(b"name", b"tiles", b"type", b"version", ATTRIBUTE.encode(), FROM_RENDER.encode()),
    TRACE_NOTE.encode(),  # An output is no trace file.
}
# OpenImageIO's names for the attributes above that have to stay in a spec for the writer.
_STEERING = {
    *("compression", "openexr:lineOrder", "PixelAspectRatio", "screenWindowCenter"),
    *("screenWindowWidth", "name", "oiio:subimagename", ATTRIBUTE, FROM_RENDER),
}
_DATE, _DATE_START = b"capDate", b"capDate\0string\0"


def extract(header: Header, specs: Sequence[oiio.ImageSpec]) -> list[bytes]:
    """Return the raw attributes of each part, and replace those in `specs` with a dummy date.

    The date is just long enough for `restore` to write the attributes over it.
    """
    with (
        header.path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        parts = [
            {name: data[span] for name, span in part.items()} for part in attribute_spans(data)
        ]
    carried = []
    for spec, part in zip(specs, parts, strict=True):
        date = spec.get_string_attribute("DateTime").encode()
        part.setdefault(_DATE, _DATE_START + SIZE.pack(len(date)) + date)
        carried.append(b"".join(raw for name, raw in part.items() if name not in _WRITTEN))
        steering = [(a.name, a.type, a.value) for a in spec.extra_attribs if a.name in _STEERING]
        spec.erase_attribute(".*")  # In Blender's OpenImageIO, `extra_attribs` is only a copy.
        for name, kind, value in steering:
            spec.attribute(name, kind, value)
        spec.attribute("DateTime", "-" * (len(carried[-1]) - len(_DATE_START) - SIZE.size))
    return carried


def restore(path: Path, carried: Sequence[bytes]) -> None:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        for part, raw in zip(list(attribute_spans(data)), carried, strict=True):
            data[part[_DATE]] = raw
        if any(len(name) > 31 for part in attribute_spans(data) for name in part):
            data[FLAGS] |= LONG_NAMES
