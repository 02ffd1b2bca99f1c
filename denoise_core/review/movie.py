"""Encoding frames as H.264, finely enough that flicker and grain survive."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from importlib import import_module
from itertools import chain
from pathlib import Path

import numpy as np

from ..errors import QuellError
from ..files.atomic import replacing
from .mark import mark_movie
from .pictures import Bytes

RATE_FACTOR = 12
CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}

Encoder = Callable[[Iterator[Bytes], Path, str, Fraction], None]
"""A function that encodes a movie, given the frames, the file, its container and the frame rate."""


def write_movie(frames: Iterator[Bytes], target: Path, rate: Fraction, encode: Encoder) -> None:
    # Pad to an even size, since H.264 stores colour for blocks of two by two pixels.
    even = (np.pad(each, [(0, side % 2) for side in each.shape[:2]] + [(0, 0)]) for each in frames)
    container = CONTAINERS[target.suffix.lower()]
    with replacing(target) as partial:
        encode(even, partial, container, rate)
        mark_movie(partial, container)


def encode_with_pyav(frames: Iterator[Bytes], path: Path, container: str, rate: Fraction) -> None:
    try:
        av = import_module("av")
    except ImportError:
        raise QuellError(
            "A movie needs PyAV: pip install av. Or run blender -c quell review, "
            "or write a contact sheet as PNG."
        ) from None
    first = next(frames)
    try:
        with path.open("wb") as file, av.open(file, "w", format=container) as movie:
            stream = movie.add_stream("libx264", rate, options={"crf": str(RATE_FACTOR)})
            codec = stream.codec_context
            codec.height, codec.width, _ = first.shape
            codec.colorspace = codec.color_primaries = 1  # Rec.709, so that no player guesses
            for pixels in chain([first], frames):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                movie.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
            movie.mux(stream.encode())
    except av.FFmpegError as error:
        raise OSError(str(error)) from None
