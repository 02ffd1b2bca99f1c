"""Bad pixels, wrap, strength, best and the lightmap weights."""

import numpy as np
import pytest
from support.lights import example_render
from support.pictures import mirrored_outwards, noisy_render, psnr

from denoise_core import Denoiser, denoise
from denoise_core.filter.repair import repaired
from denoise_core.network.catalogue import FOLDER

RENDER = noisy_render(32, 48)


@pytest.mark.parametrize("name", ["colour", "albedo", "normal"])
def test_a_few_bad_pixels_are_reported_and_hardly_show(name, caplog):
    render = dict(zip(["colour", "albedo", "normal"], example_render(), strict=True))
    with Denoiser() as denoiser:
        expected = denoiser.denoise(*render.values())
        assert not caplog.messages
        render[name][[0, 70, 100, 150], [0, 120, 200, 60]] = [
            [np.nan],
            [np.inf],
            [-np.inf],
            [np.nan],
        ]
        assert psnr(denoiser.denoise(*render.values()), expected) >= 65
    assert caplog.messages == [
        f"Filled 4 pixels with NaN or Inf in the {name} from the neighbours."
    ]


def test_a_bad_value_takes_the_median_around_it_and_a_hole_its_rim():
    image = np.float32([[1, 2, 3], [4, np.inf, 5], [6, 7, 900]])[..., None]
    assert repaired(image)[..., 0].tolist() == [[1, 2, 3], [4, 4.5, 5], [6, 7, 900]]
    image = np.full((9, 9, 3), (1, 2, 3), np.float32)
    image[1:, 1:, 1] = np.nan
    assert (repaired(image) == (1, 2, 3)).all()


@pytest.mark.parametrize(
    ("wrap", "size", "shift"),
    [
        ("x", (24, 320), (0, 48)),
        ("x", (24, 250), (0, 48)),
        ("xy", (48, 64), (16, 32)),
        ("xy", (50, 37), (32, 16)),
    ],
)
def test_rolling_commutes_with_denoising_across_wrapping_edges(wrap, size, shift):
    render = noisy_render(*size)

    def agreement(wrap):
        with Denoiser(quality="fast", wrap=wrap) as denoiser:
            before = denoiser.denoise(*(np.roll(image, shift, (0, 1)) for image in render))
            return psnr(before, np.roll(denoiser.denoise(*render), shift, (0, 1)))

    assert agreement(wrap) >= 80
    assert agreement("none") < 60


def test_a_wrapped_picture_is_the_middle_of_a_row_of_its_copies():
    render, options = noisy_render(16, 128), {"quality": "fast", "input_scale": 1, "backend": "cpu"}
    row = denoise(*(np.tile(image, (1, 5, 1)) for image in render), **options)
    assert psnr(denoise(*render, wrap="x", **options), row[:, 256:384]) > 100


@pytest.mark.parametrize("strength", [0, 0.25])
def test_strength_mixes_the_noisy_picture_back_in(strength):
    expected = strength * denoise(*RENDER, quality="fast") + (1 - strength) * RENDER[0]
    clean = denoise(*RENDER, quality="fast", strength=strength)
    np.testing.assert_allclose(clean, expected, rtol=1e-5 * strength)


def test_best_is_the_mean_of_high_seen_from_four_sides():
    padded = [mirrored_outwards(image) for image in RENDER]
    with Denoiser(prefilter="none", backend="cpu") as high:
        runs = [
            high.denoise(*(np.flip(image, axes) for image in padded))[16:-16, 16:-16]
            for axes in [(), (0,), (1,), (0, 1)]
        ]
    mean = (runs[0] + runs[1][::-1] + runs[2][:, ::-1] + runs[3][::-1, ::-1]) / 4
    best = denoise(*RENDER, quality="best", prefilter="none", backend="cpu")
    assert psnr(best, mean) > 100
    assert psnr(best, runs[0]) < 60


def test_accurate_prefiltering_is_denoising_the_guides_first():
    color, albedo, normal = RENDER
    with Denoiser(prefilter="none") as trusting:
        guides = trusting.denoise(None, albedo), trusting.denoise(None, None, normal)
        np.testing.assert_array_equal(denoise(*RENDER), trusting.denoise(color, *guides))


@pytest.mark.parametrize(
    ("lightmap", "variant", "level"), [("hdr", "hdr", 40), ("directional", "dir", -0.4)]
)
def test_a_lightmap_gets_its_own_weights_and_keeps_its_range(lightmap, variant, level):
    noisy = level * np.random.default_rng(0).uniform(0.5, 1.5, (48, 48, 1)).repeat(3, 2)
    clean = denoise(noisy, lightmap=lightmap)
    assert np.abs(clean - level).mean() < np.abs(noisy - level).mean() / 4
    weights = FOLDER / f"rtlightmap_{variant}.tza"
    np.testing.assert_array_equal(clean, denoise(noisy, lightmap=lightmap, weights=weights))
