"""What a scene reads from disk. Files count by their content, since managers move and copy them."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

# The most bytes to read for one path, with its whole sequence or folder. Beyond that, evenly spaced
# pieces are read.
_MOST_BYTES, _PIECE = 2**26, 2**14
_NUMBER = re.compile(r"<UDIM>|<UVTILE>|\d+(?=\D*$)")


def content_of(path: str, owner: Any) -> object:
    """Return the size and checksum of each file that a path property of `owner` names."""
    if getattr(owner, "type", "") == "OUTPUT_FILE":  # A File Output node only writes its files.
        return path
    # Rendering fills a Replay cache, so its files are no input.
    if not path or getattr(owner, "cache_type", "") == "REPLAY":
        return []
    full = Path(os.path.normpath(bpy.path.abspath(path, library=owner.id_data.library)))
    # Saving can turn an empty path into that of the project's folder, which holds the traces too.
    files = [] if Path(bpy.data.filepath).is_relative_to(full) else sorted(_files(full, owner))
    return [_checksum(each, max(_MOST_BYTES // len(files), _PIECE)) for each in files]


def image_content(image: Any) -> object:
    import numpy as np

    if image.is_dirty:
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
        return zlib.crc32(pixels.data)
    if packed := [each.packed_file.data for each in image.packed_files]:
        return [(len(each), zlib.crc32(each)) for each in packed]
    return content_of(image.filepath, image) if image.source != "GENERATED" else None


def _files(path: Path, owner: Any) -> Iterator[Path]:
    is_numbered = getattr(owner, "source", "") in ("SEQUENCE", "TILED")
    with suppress(OSError):
        if is_numbered or getattr(owner, "is_sequence", False):
            parts = map(re.escape, _NUMBER.split(path.stem, maxsplit=1))
            pattern = re.compile(r"(\d+|u\d+_v\d+)".join(parts) + re.escape(path.suffix))
            yield from (each for each in path.parent.iterdir() if pattern.fullmatch(each.name))
        else:
            yield from filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])


def _checksum(path: Path, budget: int) -> tuple[int, int]:
    size = checksum = 0
    with suppress(OSError), path.open("rb", buffering=0) as file:
        size = path.stat().st_size
        for start in range(0, size, _PIECE * max(-(-size // budget), 1)):
            file.seek(start)
            checksum = zlib.crc32(file.read(_PIECE), checksum)
    return size, checksum
