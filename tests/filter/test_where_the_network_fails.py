"""Pictures that the network alone gets wrong."""

import numpy as np
import pytest
from support.pictures import noisy_render

from denoise_core import Denoiser, QuellError, denoise

SIZE = (96, 128)
RAMP = np.broadcast_to(np.linspace(0.2, 0.3, 128, dtype=np.float32)[:, None], (*SIZE, 3))
ALBEDO = np.full_like(RAMP, 0.5)
NORMAL = np.broadcast_to(np.float32([0, 0, 1]), RAMP.shape)


def grain(seed=0):
    return np.random.default_rng(seed).gamma(8, 1 / 8, RAMP.shape).astype(np.float32)


def splatted(image):
    for axis in 0, 1:
        image = 0.62 * image + 0.19 * (np.roll(image, 1, axis) + np.roll(image, -1, axis))
    return image


def left(clean, noisy):
    return np.std(clean - RAMP) / np.std(noisy - RAMP)


def by_arrays(color, albedo=ALBEDO, **options):
    return denoise(color, albedo, NORMAL, **options)


def by_passes(color, albedo=ALBEDO, **options):
    """With light groups, which have to go on adding up."""
    share = np.linspace(0.2, 0.8, len(color), dtype=np.float32)[:, None, None]
    passes = {"Combined": color, "Combined_a": color * share, "Combined_b": color * (1 - share)}
    result = Denoiser(**options).denoise_passes(passes, albedo, NORMAL)
    total = result["Combined_a"] + result["Combined_b"]
    np.testing.assert_allclose(total, result["Combined"], rtol=1e-4, atol=1e-5)
    return result["Combined"]


each_way = pytest.mark.parametrize("way", [by_arrays, by_passes])


@each_way
def test_shared_noise_is_cleaned_on_request(way):
    noisy = RAMP * splatted(grain())
    assert left(way(noisy, noise="shared"), noisy) < 0.2
    assert denoise(noisy[:1, :3], noise="shared").shape == (1, 3, 3)


@pytest.mark.parametrize("guides", [(), (ALBEDO, NORMAL)], ids=["alone", "guided"])
def test_a_fine_pattern_of_light_is_never_taken_for_noise(guides):
    pattern = RAMP * splatted(grain())
    assert left(denoise(pattern, *guides), pattern) > 0.8


@each_way
@pytest.mark.parametrize("value", [1e4, 1e10])
def test_a_firefly_spoils_nothing_and_is_counted(way, value, caplog):
    noisy = RAMP * grain()
    usual = way(noisy)
    assert not caplog.text
    noisy[40, 60] = noisy[0, 0] = noisy[70, 20:22, 1] = value
    assert np.abs(way(noisy) / usual - 1).max() < 0.1
    assert "Removed 4 fireflies" in caplog.text


@each_way
@pytest.mark.parametrize("kind", ["star", "glint", "lamp"])
def test_real_points_of_light_keep_it(way, kind, caplog):
    color, albedo = RAMP * (1 if kind == "star" else grain()), ALBEDO.copy()
    if kind == "lamp":
        color[39:42, 59:62] = 1e4 * np.outer(*[(0.19, 0.62, 0.19)] * 2)[..., None]
    else:
        color[40, 60], albedo[40, 60] = 1e4, 0.5 if kind == "star" else 1
    around = np.s_[36:45, 56:65]
    assert way(color, albedo)[around].sum() == pytest.approx(
        color[around].sum(), rel=0.3 if kind == "lamp" else 0.01
    )
    assert not caplog.text


def test_one_infinite_channel_is_no_firefly():
    noisy = np.full_like(RAMP, 0.1)
    noisy[40, 60] = np.inf, 8, 8
    assert np.isfinite(by_arrays(noisy)).all()


def test_a_firefly_in_subpixels_goes_too():
    noisy = RAMP * grain()
    noisy[41, 61] = 1e8
    assert by_arrays(noisy, subpixels=2).max() < 0.4


@each_way
def test_colour_outside_the_gamut_is_kept(way):
    truth = RAMP * np.float32([1, -0.15, 0.3])
    noisy = truth * grain()
    clean = way(noisy)
    np.testing.assert_allclose(clean.mean(axis=(0, 1)), noisy.mean(axis=(0, 1)), rtol=0.03)
    assert np.std((clean - truth)[..., 1]) < np.std((noisy - truth)[..., 1]) / 4
    assert by_arrays(noisy, negative="clip").min() >= 0


@each_way
def test_so_is_that_of_a_small_object(way):
    noisy = RAMP * grain()
    noisy[40:48, 60:68] = (2, -0.2, 0.05)
    assert way(noisy)[42:46, 62:66, 1].mean() == pytest.approx(-0.2, abs=0.03)


def test_keeping_costs_nothing_where_only_rounding_is_negative(monkeypatch):
    denoiser, runs = Denoiser(quality="fast", prefilter="fast"), []
    run = denoiser._runner.run
    monkeypatch.setattr(denoiser._runner, "run", lambda *given: runs.append(run(*given)))
    noisy = RAMP * grain()
    noisy[::5, ::5, 2] = -1e-5
    denoiser.denoise(noisy)
    assert len(runs) == 1


@pytest.mark.parametrize("options", [{}, {"subpixels": 2}], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_sun_that_has_overflowed_stays_the_brightest_value(dtype, options, caplog):
    noisy = (RAMP * grain()).astype(dtype)
    noisy[40:52, 60:72] = noisy[10, 10] = noisy[0, 0] = np.inf
    clean, count = by_arrays(noisy, **options), options.get("subpixels", 1)
    clean = clean.repeat(count, 0).repeat(count, 1)
    assert (clean[42:50, 62:70] == 65504).all()
    assert clean[:20, :20].max() < 0.4
    assert "Filled 2 pixels" in caplog.text


@pytest.mark.parametrize("options", [{}, {"subpixels": 2}], ids=str)
def test_a_black_picture_gets_no_glow(options):
    black = np.dstack([0 * RAMP, np.ones(SIZE, np.float32)])
    assert not by_arrays(black, **options)[..., :3].any()
    passes = {"Combined": black, "Rust": RAMP * grain()}
    clean = Denoiser(quality="fast", **options).denoise_passes(passes, select="Rust")
    assert not clean["Combined"][..., :3].any()


def test_a_firefly_in_one_pass_changes_no_other():
    passes = {"Combined": RAMP * grain(), "Rust": RAMP * grain(1), "Dust": RAMP * grain(2)}
    denoiser = Denoiser(quality="fast")
    usual = denoiser.denoise_passes(passes, ALBEDO, NORMAL, select="Rust,Dust")
    passes["Combined"][40, 60] = passes["Dust"][20, 20] = 1e6
    clean = denoiser.denoise_passes(passes, ALBEDO, NORMAL, select="Rust,Dust")
    np.testing.assert_array_equal(clean["Rust"], usual["Rust"])
    assert np.abs(clean["Dust"] / usual["Dust"] - 1).max() < 0.1


@pytest.mark.parametrize("options", [{"quality": "best"}, {"subpixels": 2}], ids=str)
def test_a_flat_picture_stays_flat_in_its_corners(options):
    flat = np.full((216, 392, 3), 0.25, np.float32)
    levels = 255 * denoise(flat, 2 * flat, flat * (0, 0, 4), **options) ** (1 / 2.2)
    assert np.abs(levels - np.median(levels, axis=(0, 1))).max() < 1


@each_way
def test_grain_is_fine_and_bounded(way):
    noisy = RAMP * grain()
    noisy[::9, ::7] = 20
    clean = way(noisy)
    half, full = (way(noisy, grain=amount) / clean - 1 for amount in (0.5, 1))
    np.testing.assert_allclose(full, 2 * half, atol=1e-4)
    assert 0.03 < full.std() < np.abs(full).max() <= 0.2501
    assert abs(full.mean()) < 0.005


@pytest.mark.parametrize("options", [{}, {"subpixels": 2}], ids=str)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@each_way
def test_a_frame_without_a_picture_fails(way, bad, options):
    color = np.full_like(RAMP, bad)
    color[:8] = 1
    with pytest.raises(QuellError, match="no picture"):
        way(color, **options)


def test_regions_that_overlap_as_the_warning_says_join_unseen():
    render = noisy_render(64, 192)
    whole = denoise(*render, input_scale=1)
    halves = [
        denoise(*(each[:, at] for each in render), input_scale=1)
        for at in (np.s_[:112], np.s_[80:])
    ]
    joined = np.hstack([halves[0][:, :96], halves[1][:, 16:]])
    steps = [np.diff(255 * each.clip(0, 1) ** (1 / 2.2), axis=1)[:, 95] for each in (joined, whole)]
    assert np.abs(steps[0] - steps[1]).mean() < 0.5
