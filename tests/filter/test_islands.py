"""Bakes on arrays: islands, and the operations on regions that they rest on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support.pictures import noisy_render

from denoise_core import Denoiser
from denoise_core.filter.regions import NOWHERE, label_parts, nearest, spread

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9))


@pytest.fixture(scope="module")
def denoiser():
    with Denoiser(lightmap="hdr") as denoiser:
        yield denoiser


@settings(max_examples=15)
@given(
    arrays(np.uint8, (4, 4), elements=st.integers(0, 3)).filter(lambda cells: (cells == 1).any())
)
def test_an_island_depends_on_nothing_outside_it(denoiser, cells):
    labels = cells.repeat(5, 0).repeat(6, 1)
    noisy = noisy_render(*labels.shape)[0]
    clean = denoiser.denoise(noisy, islands=labels)
    other = denoiser.denoise(np.where(labels[..., None] == 1, noisy, 1e4), islands=labels)
    np.testing.assert_array_equal(other[labels == 1], clean[labels == 1])
    np.testing.assert_array_equal(clean[labels == 0], noisy[labels == 0])
    assert (clean != noisy)[labels > 0].all()


def test_an_island_does_not_darken_towards_unused_texels(denoiser):
    radius = np.hypot(*(np.mgrid[:48, :48] - 24))
    noisy = (radius < 18) * np.random.default_rng(0).gamma(4, 0.25, radius.shape)
    rim = (radius < 18) & (radius > 17)
    apart = denoiser.denoise(noisy, islands=radius < 18)
    assert np.abs(apart[rim] - 1).mean() < 0.08
    assert np.abs(denoiser.denoise(noisy)[rim] - 1).mean() > 0.16


def test_a_mask_is_split_into_its_connected_parts_and_a_black_one_stays_black(denoiser):
    noisy, labels = noisy_render(24, 36)[0], np.zeros((24, 36), int)
    labels[:, :10], labels[:, 11:20], labels[:, 21:] = 7, -2, 10**12
    noisy[labels == -2] = 0
    clean = denoiser.denoise(noisy, islands=labels != 0)
    np.testing.assert_array_equal(clean, denoiser.denoise(noisy, islands=labels))
    assert not clean[labels == -2].any()


@given(MASKS)
def test_parts_are_what_a_flood_fill_reaches(mask):
    places = np.argwhere(mask)
    linked = np.abs(places[:, None] - places).sum(axis=2) <= 1
    for _ in range(7):
        linked = linked @ linked
    labels = label_parts(mask)
    np.testing.assert_array_equal(labels != 0, mask)
    np.testing.assert_array_equal(labels[mask][:, None] == labels[mask], linked)


@given(MASKS.filter(np.any), st.integers(0, 4))
def test_nearest_and_spread_agree_with_trying_every_pixel(known, reach):
    places = np.argwhere(np.ones_like(known))
    distances = np.abs(places[:, None] - places).max(axis=2)
    least = distances[:, known.ravel()].min(axis=1)
    found, within = nearest(known, reach).ravel(), least <= reach
    np.testing.assert_array_equal(spread(known, reach).ravel(), within)
    np.testing.assert_array_equal(found != NOWHERE, within)
    np.testing.assert_array_equal(distances[within, found[within]], least[within])
    assert known.ravel()[found[within]].all()
