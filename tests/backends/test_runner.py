"""Tiles, budgets, progress, and what happens when a back end fails."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.networks import LAYER_CASES
from support.pictures import error, noisy_render

from denoise_core import Cancelled, QuellError, denoise
from denoise_core.backends.protocol import DeviceError, Encoding, Transfer
from denoise_core.backends.reference import Reference
from denoise_core.filter.runner import Runner
from denoise_core.monitor import QUIET
from denoise_core.network.tiles import plan_tiles, smallest_tile
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.pipeline import denoise_still


@given(st.integers(1, 1500), st.integers(1, 1500), st.floats(1, 8))
def test_tiles_cover_the_image_once_and_have_their_context(height, width, room):
    budget = room * np.prod(smallest_tile(height, width, 96))
    covered = np.zeros((height, width), np.uint8)
    for tile in plan_tiles(height, width, 96, lambda rows, columns: rows * columns <= budget):
        covered[tile.write] += 1
        assert tile.area <= budget
        for read, write, size in zip(tile.read, tile.write, (height, width), strict=True):
            assert read.start % 16 == 0
            assert (read.start, read.stop) == (max(write.start - 96, 0), min(write.stop + 96, size))
    assert (covered == 1).all()


def denoised(runner, options, render):
    passes = dict(zip(("color", "albedo", "normal"), render, strict=True))
    roles = Roles("color", albedo="albedo", normal="normal")
    return denoise_still(runner, options, RenderBuffers(passes, roles))


def count_runs(runner, monkeypatch):
    runs, run = [], runner.backend.run
    monkeypatch.setattr(runner.backend, "run", lambda *given: runs.append(run(*given)))
    return runs


@pytest.mark.parametrize(
    ("quality", "size"), [("fast", (300, 330)), ("balanced", (21, 500)), ("high", (340, 21))]
)
def test_tiled_equals_whole(quality, size, monkeypatch):
    render = noisy_render(*size)
    options = Options(quality, prefilter="none", backend="cpu")
    runner = Runner(options)
    whole = denoised(runner, options, render).passes["color"]
    network = runner.network(
        "rt_hdr_calb_cnrm" + {"fast": "_small", "high": "_large"}.get(quality, "")
    )
    least = runner.backend.memory_needed(network, *smallest_tile(*size, network.overlap))

    runner = Runner(Options(backend="cpu", max_memory=least / 1e6 + 0.001))
    runs = count_runs(runner, monkeypatch)
    assert error(denoised(runner, options, render).passes["color"], whole) <= 2e-5
    assert len(runs) > 1


def test_too_small_a_budget_names_one_that_works():
    color = noisy_render(30, 30)[0]
    with pytest.raises(QuellError, match=r"Allow at least \d+ MB") as refusal:
        denoise(color, quality="fast", max_memory=1)
    enough = int(str(refusal.value).split()[-2])
    assert denoise(color, quality="fast", max_memory=enough).shape == color.shape


def test_progress_rises_to_one_and_raising_from_it_cancels():
    render, seen = noisy_render(40, 40), []
    denoise(*render, quality="fast", progress=seen.append)
    assert seen == sorted(seen)
    assert 0 <= seen[0] < seen[-1] == 1

    def cancel(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        denoise(*render, quality="fast", progress=cancel)


class Failing(Reference):
    """Stands in for a GPU that fails on any tile wider than `width`."""

    name = "cudnn"

    def __init__(self, failure, width=0):
        self.failure, self.width = failure, width

    def run(self, network, encoding, sources, *rest):
        if sources[0].shape[1] > self.width:
            raise self.failure
        super().run(network, encoding, sources, *rest)


def test_running_out_of_memory_means_smaller_tiles():
    runner, sources = Runner(Options(backend="reference")), noisy_render(8, 700)
    pictures = np.zeros((2, 8, 700, 3), np.float32)
    for runner.backend, target in zip(
        (Reference(), Failing(MemoryError, 300)), pictures, strict=True
    ):
        runner.run(LAYER_CASES["four levels"], Encoding(Transfer.PU, True), sources, target, QUIET)
    assert error(*pictures) <= 2e-5


@pytest.mark.parametrize("failure", [DeviceError("The card fell off the bus."), MemoryError])
def test_auto_goes_on_with_the_cpu_and_warns_once(failure):
    options, warnings = Options(quality="fast"), []
    runner, render = Runner(options), noisy_render(20, 20)
    runner.backend, runner._reserves = Failing(failure), ["cpu"]
    for _ in range(2):
        outcome = denoised(runner, options, render)
        picture, warnings = outcome.passes["color"], [*warnings, *outcome.warnings]
        assert np.array_equal(picture, denoise(*render, quality="fast", backend="cpu"))
    assert len(warnings) == 1
    assert "cudnn" in warnings[0]


def test_a_back_end_asked_for_by_name_never_falls_back():
    options = Options(quality="fast", backend="reference")
    runner = Runner(options)
    runner.backend = Failing(DeviceError("The card fell off the bus."))
    with pytest.raises(QuellError, match="fell off the bus"):
        denoised(runner, options, noisy_render(20, 20))
