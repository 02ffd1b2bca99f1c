"""Traces of single subpixels, woven on disk."""

import gc
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support.files import unnamed_bytes

from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.passes.weave import Weave

FINE = np.random.default_rng(0).random((12, 9, 4), np.float32)


def woven(folder, traces=9):
    weave = Weave(3, str(folder))
    for row, column in list(product(range(3), repeat=2))[:traces]:
        trace = dict.fromkeys(["Combined", "Vector"], FINE[row::3, column::3])
        weave.add(trace, trace, row, column) if row or column else weave.fill(trace, trace)
    return RenderBuffers(weave.passes, Roles("Combined"))


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_each_trace_lands_in_its_subpixel(tmp_path, monkeypatch, disk_is_full):
    if disk_is_full:
        full = Path("/dev/full").open("r+b", buffering=0)  # noqa: SIM115
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: full)
    buffers = woven(tmp_path)
    np.testing.assert_array_equal(buffers.traced("Combined", slice(4, 7)), FINE[4:7])
    np.testing.assert_array_equal(buffers.traced("Vector"), 3 * FINE)
    assert unnamed_bytes(tmp_path) == (0 if disk_is_full else 2 * FINE.nbytes)


def test_the_first_trace_stands_in_for_missing_ones(tmp_path):
    expected = FINE[::3, ::3].repeat(3, 0).repeat(3, 1)
    np.testing.assert_array_equal(woven(tmp_path, traces=1).traced("Combined"), expected)


def test_the_file_has_no_name_and_goes_with_the_buffers(tmp_path):
    buffers = woven(tmp_path)
    gc.collect()
    assert unnamed_bytes(tmp_path)
    assert not list(tmp_path.iterdir())
    del buffers
    assert not unnamed_bytes(tmp_path)
