"""The structures of pixels.cuh, packed as arguments for a kernel."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...device_arrays import on_device
from ...protocol import Encoding, Image

_VIEW = struct.Struct("<Q3q")
_SETTINGS = struct.Struct("<11if")
_MAX_SOURCES = 3

SCALE_OFFSET = (_MAX_SOURCES + 1) * _VIEW.size + _SETTINGS.size - 4
"""The offset in bytes of a job's scale, for copying in an exposure that lies on the GPU."""


def view_argument(image: Image) -> NDArray[np.void]:
    return _by_value(_view(image))


def job_argument(
    encoding: Encoding, sources: Sequence[Image], target: Image, origin: tuple[int, int]
) -> NDArray[np.void]:
    views = b"".join(map(_view, sources)).ljust(_MAX_SOURCES * _VIEW.size, b"\0")
    settings = _SETTINGS.pack(
        len(sources),
        *sources[0].shape[:2],
        *origin,
        *target.shape,
        encoding.transfer,
        encoding.hdr,
        encoding.signed,
        0 if on_device(encoding.scale) else encoding.scale,
    )
    return _by_value(views + _view(target) + settings)


def _view(image: Any) -> bytes:
    row, column, channel = (stride // image.itemsize for stride in image.strides)
    return _VIEW.pack(image.data.ptr, row, column, channel if image.shape[2] > 1 else 0)


def _by_value(packed: bytes) -> NDArray[np.void]:
    # CuPy hands a kernel the bytes of a NumPy array that has one element.
    return np.frombuffer(packed, f"V{len(packed)}")
