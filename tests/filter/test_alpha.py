"""Denoising alpha, on a disc that is out of focus over transparent film."""

import numpy as np
import pytest

from denoise_core import denoise

TINT = np.float32([0.8, 0.5, 0.2])
RADIUS = np.hypot(*(np.mgrid[:80, :80] - 40))
COVERAGE = np.clip((30 - RADIUS) / 14, 0, 1)
ALPHA = (np.random.default_rng(0).binomial(8, COVERAGE) / 8).astype(np.float32)
NOISY = np.dstack([ALPHA[..., None] * TINT, ALPHA])
GUIDES = NOISY[..., :3], ALPHA[..., None] * np.float32([0, 0, 1])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module", params=[0, 2], ids=["alone", "guided"])
def clean(request):
    return denoise(NOISY, *GUIDES[: request.param])


def test_alpha_loses_more_than_a_third_of_its_error(clean):
    assert rms(clean[..., 3] - COVERAGE) < rms(ALPHA - COVERAGE) * 2 / 3


def test_opaque_and_empty_regions_stay_exactly_so(clean):
    assert (clean[RADIUS < 13, 3] == 1).all()
    assert not clean[RADIUS > 33].any()
    assert 0 <= clean[..., 3].min() <= clean[..., 3].max() <= 1


def test_the_disc_vanishes_over_a_background_of_its_own_colour(clean):
    over = clean[..., :3] + (1 - clean[..., 3:]) * TINT
    assert np.abs(over - TINT).max() < 0.03


def test_a_sharp_outline_gets_no_halo():
    alpha = np.clip(20.5 - RADIUS, 0, 1)[..., None]
    clean = denoise(np.dstack([alpha * TINT, alpha]))
    assert not clean[RADIUS > 22.5].any()
    assert (clean[RADIUS < 17.5, 3] == 1).all()


@pytest.mark.parametrize(
    ("alpha", "most"),
    [(RADIUS < 20, 0), (COVERAGE, 1 / 255), (np.clip(20.5 - RADIUS, 0, 1), 1 / 255)],
    ids=["mask", "soft", "sharp"],
)
def test_a_converged_alpha_stays(alpha, most):
    clean = denoise(np.dstack([alpha[..., None] * TINT, alpha]).astype(np.float32))
    assert np.abs(clean[..., 3] - alpha).max() <= most


def test_a_glow_without_alpha_keeps_its_colour():
    noisy = NOISY.copy()
    noisy[:8, :, :3] = 2
    clean = denoise(noisy)
    np.testing.assert_array_equal(clean[:5], denoise(noisy, alpha="keep")[:5])


@pytest.mark.parametrize("channels", [3, 4])
def test_an_opaque_picture_is_denoised_as_ever(channels):
    noisy = np.dstack([NOISY[..., :3] + 0.1, np.ones_like(ALPHA)])[..., :channels]
    np.testing.assert_array_equal(
        denoise(noisy, quality="fast"), denoise(noisy, alpha="keep", quality="fast")
    )
