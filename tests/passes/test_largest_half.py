"""A firefly that half floats have clipped is a firefly, and a clipped sun stays even."""

import numpy as np
import pytest

from denoise_core import denoise

LARGEST = 65504


def render(level=0.25):
    noise = np.random.default_rng(0).gamma(8, level / 8, (48, 64, 3))
    return noise.astype(np.float16)


def denoised(color, **options):
    return denoise(color, quality="fast", **options).astype(np.float32)


@pytest.mark.parametrize("with_sun", [False, True])
@pytest.mark.parametrize(
    ("place", "noise"),
    [
        (np.s_[9, 9], "independent"),
        (np.s_[0, 0, 1], "independent"),
        (np.s_[9, 9:11], "independent"),
        (np.s_[8:10, 8:10], "shared"),
    ],
    ids=["pixel", "channel", "pair", "splat"],
)
def test_a_firefly_that_is_reported_is_gone(place, noise, with_sun, caplog):
    color, sun = render(), np.s_[36:44, 50:58]
    color[place] = LARGEST
    if with_sun:
        color[sun] = LARGEST
    clean = denoised(color, noise=noise)
    assert "Removed" in caplog.text
    assert clean[:16, :16].max() < 1
    assert (clean[sun] == LARGEST).all() == with_sun


def test_a_lone_pixel_of_a_bright_picture_is_denoised_like_a_darker_one():
    color = render(500)
    color[9, 9] = LARGEST
    assert denoised(color)[9, 9].max() < LARGEST / 2


def test_a_star_keeps_its_light():
    color = np.full((48, 64, 3), 0.01, np.float16)
    color[9, 9] = LARGEST
    assert denoised(color)[9, 9] == pytest.approx(LARGEST, rel=1e-3)
