"""The Python interface: what it takes, what it returns and what it refuses."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.pictures import noisy_render

import denoise_core
from denoise_core import Cancelled, Denoiser, QuellError, denoise

COLOR, ALBEDO, NORMAL = RENDER = noisy_render(20, 28)
for image in RENDER:
    image.flags.writeable = False

# Each takes another way through the filter.
SETTINGS = [{}, {"strength": 0.5}, {"alpha": "denoise"}, {"wrap": "xy"}]


@pytest.fixture(scope="module")
def denoiser():
    with Denoiser(quality="fast") as denoiser:
        yield denoiser


def test_the_public_names():
    assert sorted(denoise_core.__all__) == [
        "Cancelled",
        "Denoiser",
        "FileResult",
        "QuellError",
        "denoise",
        "denoise_files",
    ]
    assert not hasattr(denoise_core, "Runner")


def test_one_call_a_kept_denoiser_and_a_closed_one_agree(denoiser):
    expected = denoise(*RENDER, quality="fast")
    first = denoiser.denoise(*RENDER)
    denoiser.denoise(*noisy_render(33, 9, seed=1))
    denoiser.close()
    np.testing.assert_array_equal(denoiser.denoise(*RENDER), expected)
    np.testing.assert_array_equal(first, expected)


def test_threads_may_share_a_denoiser(denoiser):
    renders = [noisy_render(20 + seed, 24, seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda render: denoiser.denoise(*render), renders))
    for render, result in zip(renders, results, strict=True):
        np.testing.assert_array_equal(result, denoiser.denoise(*render))


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4"])
def test_any_float_gives_what_its_values_give_as_float32(dtype, options):
    given = [image.astype(dtype) for image in RENDER]
    clean = denoise(*given, quality="fast", **options)
    assert clean.dtype == np.float32
    same = [image.astype(np.float32) for image in given]
    np.testing.assert_array_equal(clean, denoise(*same, quality="fast", **options))


def unaligned(image):
    return np.frombuffer(b"x" + image.tobytes(), np.float32, offset=1).reshape(image.shape)


LAYOUTS = {
    "columns first": np.asfortranarray,
    "planes": lambda image: np.moveaxis(np.moveaxis(image, 2, 0).copy(), 0, 2),
    "backwards": lambda image: image[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "with gaps": lambda image: image.repeat(2, 0).repeat(3, 1).repeat(2, 2)[::2, ::3, ::2],
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_in_memory_makes_no_difference(denoiser, layout):
    clean = denoiser.denoise(*map(LAYOUTS[layout], RENDER))
    np.testing.assert_array_equal(clean, denoiser.denoise(*RENDER))


def test_a_guide_may_be_one_value_broadcast(denoiser):
    grey = np.broadcast_to(np.float32(0.5), COLOR.shape)
    np.testing.assert_array_equal(
        denoiser.denoise(COLOR, grey), denoiser.denoise(COLOR, grey.copy())
    )


def test_a_fourth_channel_is_copied_and_a_single_one_is_grey(denoiser):
    alpha = ALBEDO[..., :1] * 10  # No coverage, but data.
    clean = denoiser.denoise(np.dstack([COLOR, alpha]), np.dstack([ALBEDO, alpha]), NORMAL)
    np.testing.assert_array_equal(clean, np.dstack([denoiser.denoise(*RENDER), alpha]))
    grey = denoiser.denoise(COLOR[..., :1].repeat(3, 2)).mean(axis=2)
    np.testing.assert_allclose(denoiser.denoise(COLOR[..., 0]), grey, rtol=1e-5)


@settings(max_examples=40)
@given(
    size=st.tuples(st.integers(1, 20), st.integers(1, 20)),
    channels=st.sampled_from([(), (1,), (3,), (4,)]),
    guides=st.integers(0, 2),
    odd=st.sampled_from([0, -1, 1e-42, 65504, 3e38, 1e300, np.nan, np.inf, -np.inf]),
    share=st.sampled_from([0.05, 1]),
    options=st.sampled_from([*SETTINGS, {"hdr": False}]),
)
@pytest.mark.filterwarnings("error")
def test_any_floats_give_a_new_finite_picture_of_their_shape(
    size, channels, guides, odd, share, options
):
    random = np.random.default_rng(0)
    arrays = [random.random((*size, *each)) for each in [channels, (3,), (3,)][: 1 + guides]]
    for array in arrays:
        array[random.random(array.shape) <= share] = odd
        array.flags.writeable = False
    if 2 * (~np.atleast_3d(np.abs(arrays[0]) < 3.4e38)[..., :3].all(axis=2)).sum() > np.prod(size):
        with pytest.raises(QuellError, match="no picture"):
            denoise(*arrays, quality="fast", threads=1, **options)
        return
    clean = denoise(*arrays, quality="fast", threads=1, **options)
    assert (clean.shape, clean.dtype) == (arrays[0].shape, np.float32)
    assert clean.flags.writeable
    assert np.isfinite(clean).all()


@pytest.mark.parametrize("options", SETTINGS)
def test_progress_rises_to_one_and_cancelling_spoils_nothing(options):
    color, fractions = np.dstack([COLOR, ALBEDO[..., 0]]), []

    def cancel(fraction):
        raise Cancelled

    with Denoiser(quality="fast", **options) as denoiser:
        expected = denoiser.denoise(color, ALBEDO, NORMAL, progress=fractions.append)
        with pytest.raises(Cancelled):
            denoiser.denoise(color, ALBEDO, NORMAL, progress=cancel)
        np.testing.assert_array_equal(denoiser.denoise(color, ALBEDO, NORMAL), expected)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ([COLOR, ALBEDO[1:]], {}, "the colour has 28 x 20 pixels, the albedo has 28 x 19 pixels"),
        ([COLOR, ALBEDO, NORMAL[:, 1:]], {}, "the normal has 27 x 20 pixels"),
        ([COLOR, None, NORMAL], {}, "A normal needs an albedo"),
        ([None], {}, "There is no colour"),
        ([None, ALBEDO, NORMAL], {}, "There is no colour"),
        ([COLOR[:0]], {}, "The colour is empty (28 x 0 pixels)"),
        ([COLOR.astype(np.uint8)], {}, "holds uint8 values"),
        ([COLOR, ALBEDO.astype(complex)], {}, "The albedo holds complex128 values"),
        ([COLOR[..., :2]], {}, "the shape (20, 28, 2)"),
        ([COLOR.transpose(2, 0, 1)], {}, "the shape (3, 20, 28)"),
        ([COLOR[None]], {}, "the shape (1, 20, 28, 3)"),
        ([COLOR, ALBEDO, NORMAL[..., :2]], {}, "The normal has the shape (20, 28, 2)"),
        ([[[0.5], [0.5, 0.5]]], {}, "not an array of pixels"),
        (["shot.exr"], {}, "The colour is a str, not an array of pixels"),
        ([np.zeros((1, 70_000, 3), np.float16)], {}, "the limit is 65536"),
        ([COLOR, ALBEDO], {"lightmap": "hdr"}, "take no albedo or normal"),
        ([COLOR], {"weights": "lost.tza"}, "lost.tza"),
        ([COLOR], {"weights": __file__}, "test_denoiser.py"),
        ([COLOR], {"qualty": "fast"}, "no option 'qualty'. There are: quality, "),
        ([COLOR], {"temporal": 2}, "temporal applies to a shot"),
        ([COLOR], {"passes": "all"}, "denoise_passes"),
        ([COLOR], {"islands": np.ones((20, 28))}, "float64"),
        ([COLOR], {"islands": np.ones((28, 20), int)}, "(20, 28)"),
        ([COLOR], {"islands": [[1], [1, 2]]}, "islands"),
        ([COLOR], {"islands": np.zeros((20, 28), bool)}, "No texel lies in an island"),
    ],
)
def test_bad_input_is_named(arrays, options, cause):
    with pytest.raises(QuellError, match=re.escape(cause)):
        denoise(*arrays, **options)
