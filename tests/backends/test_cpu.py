"""What is particular to the CPU back end: threads, the schedule and the memory that it holds."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import LAYER_CASES
from support.pictures import error, noisy_render

from denoise_core import Denoiser, QuellError, denoise
from denoise_core.backends.cpu import backend
from denoise_core.backends.cpu.library import instruction_sets
from denoise_core.backends.cpu.plan import StripPlan
from denoise_core.backends.windows import to_load


@pytest.mark.parametrize("backend", ["cpu", "auto"])
@pytest.mark.parametrize(("threads", "size"), [(2, (430, 150)), (7, (430, 150)), (40, (20, 5000))])
def test_any_number_of_threads_gives_the_same_bits(backend, threads, size):
    render = noisy_render(*size)
    options = {"backend": backend, "quality": "fast", "prefilter": "fast"}
    one, many = (denoise(*render, threads=count, **options) for count in (1, threads))
    assert np.array_equal(one, many)


def test_strips_join_without_a_seam(monkeypatch):
    render, options = noisy_render(20, 900), {"backend": "cpu", "quality": "fast"}
    whole = denoise(*render, **options)
    monkeypatch.setattr(backend, "_WIDEST_STRIP", 1)
    for budget in None, 40:  # which cuts tiles, and so windows of the strips
        assert 0 < error(denoise(*render, max_memory=budget, **options), whole) < 2e-4


@pytest.mark.parametrize("backend", ["cpu", "auto"])
def test_an_earlier_picture_leaves_no_trace_in_the_next(backend):
    render = noisy_render(20, 70)
    with Denoiser(backend=backend, quality="fast") as denoiser:
        first = denoiser.denoise(*render)
        denoiser.denoise(*(1e4 * image for image in noisy_render(90, 90, seed=1)))
        assert np.array_equal(denoiser.denoise(*render), first)


@settings(max_examples=25)
@given(st.integers(1, 60), st.integers(1, 40), st.sampled_from([1, 2, 32]))
def test_no_step_can_meet_a_row_too_early_or_too_late(height, width, threads):
    """Whatever the threads' pace: each conflict on a ring's row is ordered by a chain of waits."""
    plan = StripPlan(LAYER_CASES["four levels"], 16 * height, 16 * width, threads)
    tensors = list(plan.rings)
    finished_before, writers, readers = {}, {}, {}
    for stage, band, _, _, counter, *waits in plan.steps[0].tolist():
        earlier = 0
        for start, end in zip(waits[::2], waits[1::2], strict=True):
            for other in range(start, end):
                earlier |= finished_before[other] | 1 << other
        finished_before[counter] = earlier

        for operand in plan.stages[stage - 1].operands if stage else ():
            ring = plan.rings[operand.tensor]
            for y in range(4 * band - 1, 4 * band + 5):
                if 0 <= (row := y >> operand.upsampled) < ring.height:
                    held, writer = writers[operand.tensor, row % ring.rows]
                    assert held == row
                    assert earlier >> writer & 1
                    readers[operand.tensor, row % ring.rows].append(counter)
        if stage < len(tensors):
            rows = plan.tracks[stage].band_rows
            for row in range(band * rows, (band + 1) * rows):
                slot = tensors[stage], row % plan.rings[tensors[stage]].rows
                assert all(earlier >> reader & 1 for reader in readers.get(slot, ()))
                writers[slot], readers[slot] = (row, counter), []


@pytest.mark.parametrize(("quality", "budget", "width"), [("fast", 40, 900), ("high", 135, 40)])
def test_it_stays_within_max_memory(quality, budget, width):
    render = noisy_render(150, width)
    denoiser = Denoiser(backend="cpu", quality=quality, max_memory=budget)
    tracemalloc.start()
    try:
        denoiser.denoise(*render)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - 3 * render[0].nbytes <= budget * 1e6


def test_an_instruction_set_that_the_processor_lacks_is_refused():
    foreign = "avx2" if "neon" in instruction_sets() else "neon"
    with pytest.raises(QuellError, match=f"cannot run {foreign}"):
        Denoiser(backend="cpu", instruction_set=foreign)


def test_windows_loads_a_copy_of_the_kernel_so_that_the_add_on_can_be_replaced(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("QUELL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("platform.system", lambda: "Windows")
    library, copies = tmp_path / "kernel.dll", []
    for version in b"old", b"new", b"new":
        library.write_bytes(version)
        copies.append(to_load(library))
        assert copies[-1].is_relative_to(tmp_path / "cache")
        assert copies[-1].read_bytes() == version
        copies[-1].write_bytes(b"damaged")
    assert copies[0] != copies[1] == copies[2]
