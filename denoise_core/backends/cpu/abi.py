"""The structures of `kernel/kernel.h`, which documents them."""

from ctypes import Structure, c_double, c_int64, c_void_p
from typing import Any

from ..protocol import Image

TILE = 4
POINTS = 36
GROUP = 6
LINE = 16
WAITS = 4
ENCODE, BEGIN, CONVOLVE, FINISH = range(4)
FLOATS, INTEGERS, FUSED_INTEGERS = range(3)


def _all(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Ring(Structure):
    _fields_ = [
        *_all(c_void_p, "data zero_row"),
        *_all(c_int64, "rows row_stride plane_stride height width planes"),
    ]


class Operand(Structure):
    _fields_ = [("ring", Ring), ("weight", c_void_p), *_all(c_int64, "inputs upsampled")]


class Stage(Structure):
    _fields_ = [
        *_all(c_int64, "kind products width block_width operand_count"),
        ("operands", Operand * 2),
        *_all(c_void_p, "bias packed"),
        *_all(c_int64, "outputs pooled"),
        ("output", Ring),
    ]


class ImageView(Structure):
    _fields_ = [
        ("data", c_void_p),
        *_all(c_int64, "height width channels row_stride pixel_stride channel_stride"),
    ]


class Pixels(Structure):
    _fields_ = [
        ("sources", ImageView * 3),
        ("target", ImageView),
        *_all(c_int64, "source_count top left transfer hdr is_signed"),
        ("scale", c_double),
    ]


class Job(Structure):
    _fields_ = [
        *_all(c_void_p, "stages steps unfinished taken"),
        *_all(c_int64, "step_count workers"),
        ("pixels", Pixels),
        ("cancelled", c_int64),
    ]


class Worker(Structure):
    _fields_ = [*_all(c_void_p, "scratch ticks"), *_all(c_int64, "number step oldest")]


def picture(image: Image) -> ImageView:
    row, pixel, channel = (stride // image.itemsize for stride in image.strides)
    # A stride of zero lets a single channel be read as three.
    return ImageView(image.ctypes.data, *image.shape, row, pixel, channel * (image.shape[2] > 1))
