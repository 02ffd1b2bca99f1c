"""Two versions of a shot in plain colours, and what a movie of them has to show."""

import numpy as np
import pytest

from denoise_core.files.encoding import linear_to_srgb
from support.files import channels, write_exr

NUMBERS = range(8, 13)


def flat(path, color, size=(46, 63), **header):
    return write_exr(path, channels("", np.full((*size, 3), color, np.float32)), header=header)


def colors(number):
    return (number / 20, 0.05, 0.05), (0.05, 0.05, 0.8)


def write_versions(folder):
    for number in NUMBERS:
        for name, color in zip(
            (f"a/s.{number:04}.exr", f"b/t{number}.exr"), colors(number), strict=True
        ):
            flat(folder / name, color)
    return folder / "a", folder / "b"


def check_review(movie, width):
    """At 25 frames a second."""
    with pytest.importorskip("av").open(movie) as file:
        assert file.streams.video[0].base_rate == 25
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    assert frames.shape == (len(NUMBERS), 46, width, 3)
    expected = 255 * linear_to_srgb(np.array([colors(number) for number in NUMBERS]))
    np.testing.assert_allclose(frames[:, 10, [8, -10]], expected, atol=5)
