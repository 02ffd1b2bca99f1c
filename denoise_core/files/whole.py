"""Telling an image file that was cut short from a whole one."""

import os
from collections import deque
from pathlib import Path

from ..errors import QuellError
from .formats import EXR
from .image import Header, read_header, read_parts

_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"


def read_whole_header(path: Path) -> Header:
    """Read a file's header, and raise if the file is truncated.

    `read_header` already checks an EXR or a JPEG. Other formats have to be read in full.
    """
    header = read_header(path)
    if header.format not in (EXR, "jpeg"):
        deque(read_parts(header), maxlen=0)
    # OpenImageIO reads a PNG that lacks its end chunk, but not every program does.
    if header.format == "png":
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0))
            if _PNG_END not in file.read():
                raise QuellError(f"Cannot read {path}: it is truncated. Render or copy it again.")
    return header
