"""The loops in C against NumPy, for any size, channels and strides."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from denoise_core.filter.half_floats import as_floats, store
from denoise_core.filter.native import mirrored_outwards
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.options import Options

LAYOUTS = {
    "plain": lambda image: image.copy(),
    "some channels": lambda image: np.dstack([image, np.full_like(image, np.nan)])[
        ..., : image.shape[2]
    ],
    "backwards": lambda image: image[::-1, ::-1].copy()[::-1, ::-1],
    "planes": lambda image: np.moveaxis(np.moveaxis(image, 2, 0).copy(), 0, 2),
}
shapes = st.tuples(st.integers(1, 5), st.integers(1, 130), st.integers(1, 4))
layouts = st.sampled_from(list(LAYOUTS))


def picture(shape, layout):
    return LAYOUTS[layout](np.random.default_rng(0).random(shape, np.float32))


@given(shapes, layouts, st.integers(1, 4), st.sampled_from([1, 1.5, 10]), st.booleans())
def test_filtering_down_is_what_a_gpu_does_with_array_operations(
    shape, layout, scale, width, wraps
):
    down = PixelFilter.of(Options(subpixels=scale, filter_width=width, wrap="xy" * wraps or "none"))
    image = picture((shape[0] * scale, shape[1] * scale, shape[2]), layout)
    np.testing.assert_allclose(down.apply(image), down._along(down._along(image, 0), 1), atol=1e-6)
    assert (down.apply(np.ones_like(image)) == 1).all()


@given(shapes, layouts, st.sampled_from([0, 16]))
def test_mirroring_outwards_is_numpys(shape, layout, rows):
    image = picture(shape, layout)
    expected = np.pad(image, ((rows, rows), (16, 16), (0, 0)), "reflect")
    np.testing.assert_array_equal(mirrored_outwards(image, rows, 16, threads=2), expected)


@given(layouts, st.integers(1, 4))
@settings(max_examples=16)
def test_every_half_float_and_all_between_them_convert_as_in_numpy(layout, channels):
    every = np.arange(2**16).astype(np.uint16).view(np.float16)
    halves = LAYOUTS[layout](np.resize(every, (256, 256, channels)))
    floats = as_floats(halves, threads=2)
    np.testing.assert_array_equal(floats, halves.astype(np.float32))
    for bits in 0, 1, 0xFFF, 0x1000, 0x1001, 0x3000:
        values = LAYOUTS[layout]((floats.view(np.uint32) | np.uint32(bits)).view(np.float32))
        expected = values.clip(-65504, 65504).astype(np.float16)
        np.testing.assert_array_equal(store(halves, values), expected)
