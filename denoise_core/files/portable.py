"""PFM and PHM files as `oidnDenoise` has them. OpenImageIO knows neither PHM nor two channels.

A file has a line with its kind, a line with width and height, a line with a scale whose sign gives
the byte order, and then the pixels with rows bottom-up.
"""

import re
from pathlib import Path

import numpy as np

from ..errors import QuellError
from ..filter.arrays import MAX_SIDE, Array
from .atomic import replacing

# By suffix: the number type, and the kind for one, two and three channels.
KINDS = {".pfm": ("f4", (b"Pf", b"P=", b"PF")), ".phm": ("f2", (b"Ph", b"P:", b"PH"))}
_HEADER = re.compile(
    rb"(P.)\s+(\d{1,9})\s+(\d{1,9})\s+([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s"
)


def read_portable(path: Path) -> Array:
    """Read a PFM or PHM file into an array with rows top-down."""
    number, kinds = KINDS[path.suffix.lower()]
    try:
        with path.open("rb") as file:
            found = _HEADER.match(file.read(256))
            if not found or found[1] not in kinds:
                raise OSError(f"it is not a {path.suffix[1:].upper()} image")
            shape, scale = (
                (int(found[3]), int(found[2]), kinds.index(found[1]) + 1),
                float(found[4]),
            )
            if not 0 < min(shape) <= max(shape) <= MAX_SIDE:
                raise OSError(f"it must have from 1 to {MAX_SIDE} pixels a side")
            dtype, count = np.dtype(("<" if scale < 0 else ">") + number), int(np.prod(shape))
            if path.stat().st_size < found.end() + count * dtype.itemsize:
                raise OSError("it is truncated. Render or copy it again")
            file.seek(found.end())
            pixels = np.fromfile(file, dtype, count).reshape(shape)
    except OSError as error:
        raise QuellError(f"Cannot read {path}: {error.strerror or error}.") from None
    with np.errstate(over="ignore", invalid="ignore"):
        return (pixels[::-1].astype(np.float32) * abs(scale)).astype(number)


def write_portable(path: Path, pixels: Array) -> None:
    number, kinds = KINDS[path.suffix.lower()]
    height, width, channels = pixels.shape
    with replacing(path) as partial, partial.open("wb") as file, np.errstate(over="ignore"):
        file.write(b"%s\n%d %d\n-1.0\n" % (kinds[channels - 1], width, height))
        file.write(pixels[::-1].astype("<" + number).tobytes())
