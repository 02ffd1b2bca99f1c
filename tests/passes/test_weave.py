"""Traces of single subpixels, woven in memory or kept on disk."""

import gc
import math
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support.files import unnamed_bytes

from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.passes.weave import Weave

FINE = np.random.default_rng(0).random((12, 9, 4), np.float32)
BUDGETS = {"in memory": math.inf, "on disk": 0}


def woven(folder, budget, traces=9):
    weave = Weave(str(folder), budget, 3, 2 * FINE.nbytes // 9)
    for row, column in list(product(range(3), repeat=2))[:traces]:
        trace = dict.fromkeys(["Combined", "Vector"], FINE[row::3, column::3].copy())
        weave.add(trace, trace, (row, column))
    pixel_filter = PixelFilter.of(Options.of(subpixels=3))
    return RenderBuffers(weave.finish(), Roles("Combined"), pixel_filter=pixel_filter)


@pytest.mark.parametrize("place", [*BUDGETS, "on a full disk"])
def test_each_trace_lands_in_its_subpixel(tmp_path, monkeypatch, place):
    if place not in BUDGETS:
        full = Path("/dev/full").open("r+b", buffering=0)  # noqa: SIM115
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: full)
    buffers = woven(tmp_path, BUDGETS.get(place, 0))
    for rows in slice(4, 7), slice(0, 1), slice(9, 40), slice(None):
        np.testing.assert_array_equal(buffers.traced("Combined", rows), FINE[rows])
    np.testing.assert_array_equal(buffers.traced("Vector"), 3 * FINE)
    np.testing.assert_array_equal(buffers.noisy("Combined"), buffers.pixel_filter.apply(FINE))
    assert unnamed_bytes(tmp_path) == (2 * FINE.nbytes if place == "on disk" else 0)


@pytest.mark.parametrize("place", BUDGETS)
def test_the_first_trace_stands_in_for_missing_ones(tmp_path, place):
    expected = FINE[::3, ::3].repeat(3, 0).repeat(3, 1)
    expected[::3, 1::3] = FINE[::3, 1::3]
    buffers = woven(tmp_path, BUDGETS[place], traces=2)
    np.testing.assert_array_equal(buffers.traced("Combined"), expected)


def test_weaves_share_the_budget_for_as_long_as_they_live(tmp_path):
    gc.collect()
    budget = 3 * FINE.nbytes
    first = woven(tmp_path, budget)
    assert not unnamed_bytes(tmp_path)
    second = woven(tmp_path, budget)
    gc.collect()
    assert unnamed_bytes(tmp_path)
    assert not list(tmp_path.iterdir())
    del first, second
    third = woven(tmp_path, budget)
    assert not unnamed_bytes(tmp_path)
    np.testing.assert_array_equal(third.traced("Combined"), FINE)
