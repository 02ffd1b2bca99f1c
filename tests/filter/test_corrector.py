"""The corrector of subpixels, and direct light denoised apart."""

from dataclasses import replace

import numpy as np
import pytest
from support.pictures import noisy_render, psnr

from denoise_core import Denoiser, denoise
from denoise_core.correct import corrector
from denoise_core.correct.corrector import CANDIDATES, INPUTS, Candidates
from denoise_core.filter import native
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.filter.regions import blur
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.pipeline import denoise_still

DOWN = PixelFilter.of(Options(subpixels=2))


def made_up(height=40, width=56, exposure=1.0):
    noisy, albedo, _ = noisy_render(height, width)
    fine, random = blur(noisy, 2), np.random.default_rng(1)
    to_pixels = fine * random.normal(0, 0.05, fine.shape).astype(np.float32)
    images = fine, noisy - fine, to_pixels, to_pixels[::2, ::2]
    lights = (np.float32(exposure) * each for each in images)
    return Candidates(*lights, [blur(albedo, 1), albedo, (2 * albedo - 1).clip(0)], DOWN)


@pytest.mark.parametrize("size", [(1, 1), (9, 7), (37, 53)])
def test_every_build_corrects_alike(size, monkeypatch):
    expected = made_up(*size).corrected()
    for build in native.instruction_sets()[1:]:
        monkeypatch.setattr(native, "instruction_sets", [build].copy)
        np.testing.assert_allclose(made_up(*size).corrected(), expected, rtol=1e-5)


def test_a_clean_sky_gets_no_dark_halo_beside_a_noisy_highlight():
    fine, residual, flat = np.zeros((3, 64, 64, 3), np.float32)
    fine[:], fine[30:34, 28:36], residual[30:34, 28:36] = 0.3, 300, -250
    residual += np.random.default_rng(0).normal(0, 0.003, residual.shape)
    corrected = Candidates(fine, residual, flat, flat[::2, ::2], [], DOWN).corrected()
    corrected[27:37, 25:39] = 0.3
    assert corrected.min() > 0.285


def test_a_mirrored_picture_has_mirrored_features():
    candidates = made_up(48, 80)
    images = candidates.fine, candidates.residual, candidates.to_pixels, candidates.to_halves
    albedos = [each[::-1, ::-1] for each in candidates.albedos]
    mirrored = Candidates(*(each[::-1, ::-1] for each in images), albedos, DOWN)
    for ours, theirs in zip(candidates.features, mirrored.features, strict=True):
        np.testing.assert_allclose(ours, theirs[::-1, ::-1], atol=1e-4)


def test_the_kernel_computes_the_layers_as_numpy_does():
    candidates, random = made_up(), np.random.default_rng(0)
    shapes = (INPUTS + 1, 32), (33, 32), (33, 16)
    layers = [random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]
    layers[0][32:INPUTS] = 0  # The context is at another size.
    values = np.pad(np.dstack(candidates.features[:8]), ((0, 0), (0, 0), (0, 16)))
    for layer in layers:
        weights = values @ layer[:-1] + layer[-1]
        values = weights.clip(0)

    def change_by(index):
        constant = [np.zeros_like(each) for each in layers]
        constant[-1][-1, index] = 1
        return candidates.weighed(constant)[..., :3] - candidates.fine

    changes = [change_by(index) for index in range(CANDIDATES)]
    assert all(np.abs(each).max() > 1e-4 for each in changes)
    expected = candidates.fine + sum(weights[..., n, None] * c for n, c in enumerate(changes))
    np.testing.assert_allclose(candidates.weighed(layers)[..., :3], expected, atol=1e-4)


@pytest.mark.parametrize("exposure", [1e-8, 1e12])
def test_it_does_not_depend_on_the_exposure(exposure):
    assert psnr(made_up(exposure=exposure).corrected() / exposure, made_up().corrected()) > 100


def test_a_picture_without_noise_is_left_alone():
    candidates = made_up()
    calm = replace(candidates, residual=0 * candidates.residual)
    np.testing.assert_allclose(calm.corrected(), calm.fine, rtol=5e-3)


def test_its_bands_join_unseen(monkeypatch):
    candidates = made_up(151, 33)
    whole = candidates.corrected()
    monkeypatch.setattr(corrector, "_BAND", 2000)
    np.testing.assert_allclose(candidates.corrected(), whole, rtol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 2), (33, 17)])
def test_black_beside_the_brightest_light_stays_finite(size):
    candidates, random = made_up(*size), np.random.default_rng(2)
    fine, noisy, albedo = (
        random.choice(np.float32([0, 1e-30, 1, 1e30]), (*size, 3)) for _ in "123"
    )
    albedos = [albedo.clip(0, 1), albedo, (albedo - 1).clip(0)]
    result = replace(candidates, fine=fine, residual=noisy - fine, albedos=albedos).corrected()
    assert np.isfinite(result).all()
    assert (result >= fine / 5).all()


def test_only_small_emitters_are_given_the_light_of_their_samples():
    light, emitters = np.ones((40, 80, 3), np.float32), np.zeros((40, 80, 1), bool)
    light[20, 10], emitters[20, 10], emitters[:, 40:] = 1e5, True, True
    gain = corrector._emitter_gain(light, 1.2 * light, emitters)
    assert gain[20, 10] == pytest.approx(1.2, abs=0.01)
    assert np.abs(gain[:, 40:] - 1).max() < 1e-3


def test_a_lamp_in_rough_metal_gets_no_sparkles():
    random, shape = np.random.default_rng(0), (96, 128, 3)
    albedo, normal = np.full(shape, 0.5, np.float32), np.zeros(shape, np.float32)
    color = (0.05 * random.exponential(size=shape)).astype(np.float32)
    # Along an edge some rays find the lamp, and Cycles takes a few of those into the albedo.
    luck = random.random((4, 128, 1))
    color[46:50] += (luck < 0.15) * np.float32([8, 6, 2])
    glowing = albedo.copy()
    glowing[46:50] += 0.6 * (luck < 0.03)

    glowed, plain = (denoise(color, each, normal, subpixels=2) for each in (glowing, albedo))
    assert (DOWN.apply(color) / plain).max() > 4  # What a sparkle would be.
    assert (glowed / plain).max() < 1.5


def test_a_lone_bright_sample_is_a_star_only_where_the_camera_is_in_focus():
    fine = np.full((48, 48, 3), 0.02, np.float32)
    residual, flat = np.zeros_like(fine), np.zeros_like(fine)
    residual[24, 24] = 10
    star = Candidates(fine, residual, flat, flat[::2, ::2], [fine, fine + residual, residual], DOWN)
    sharp, defocused = (replace(star, defocus=each).corrected()[24, 24, 0] for each in (0, 30))
    assert sharp > 5
    assert defocused < 0.5


def dappled_light():
    """Direct light has a faint pattern and no noise, and indirect light has only noise."""
    random = np.random.default_rng(0)
    direct = 0.5 + 0.4 * blur(random.random((96, 96, 1), np.float32), 2).repeat(3, 2)
    indirect, color = np.full_like(direct, 0.3), np.full_like(direct, 0.5)
    noisy = color * direct + indirect * random.exponential(size=(96, 96, 1)).astype(np.float32)
    passes = {"Combined": noisy, "DiffDir": direct, "DiffCol": color}
    return passes, DOWN.apply(color * direct + indirect)


def test_direct_light_keeps_a_pattern_that_the_noise_of_the_rest_would_hide():
    (passes, truth), denoiser = dappled_light(), Denoiser(subpixels=2, quality="fast")
    apart = denoiser.denoise_passes(passes, select="beauty")["Combined"]
    whole = denoiser.denoise_passes({"Combined": passes["Combined"]})["Combined"]

    def pattern_kept(image):
        ours, true = ((each - blur(each, 4)).ravel() for each in (image, truth))
        return ours @ true / (true @ true)

    assert pattern_kept(whole) < 0.5
    assert pattern_kept(apart) > 0.8
    assert apart.mean() == pytest.approx(truth.mean(), rel=0.02)


@pytest.mark.parametrize("factor", [0, 100, -1])
def test_direct_light_that_is_no_part_of_the_picture_adds_no_light(factor):
    passes, truth = dappled_light()
    passes["DiffDir"] *= factor
    result = Denoiser(subpixels=2, quality="fast").denoise_passes(passes, select="beauty")
    assert result["Combined"].mean() == pytest.approx(truth.mean(), rel=0.02)


def test_direct_light_is_kept_in_a_picture_that_is_not_corrected():
    half = np.full((32, 32, 3), 0.5, np.float32)
    passes = {"Combined": half, "DiffDir": half, "DiffCol": half}
    options = Options.of(subpixels=2, lightmap="directional")
    buffers = RenderBuffers(passes, Roles("Combined"), pixel_filter=DOWN)
    clean = denoise_still(Runner(options), options, buffers).passes["Combined"]
    assert clean.mean() == pytest.approx(0.5, abs=0.05)
