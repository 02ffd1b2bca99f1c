"""Memory, copies, graphs and failures: the code that drives a card, on the stand-in."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from backends.test_conformance import LINEAR, check
from support.networks import KERNEL, LAYER_CASES, network_of
from support.pictures import noisy_render, psnr

from denoise_core import Denoiser, QuellError
from denoise_core.backends import module_of
from denoise_core.backends.nvidia.cuda.schedule import schedule_network
from denoise_core.backends.nvidia.runtime import backend as gpu_backend
from denoise_core.backends.nvidia.runtime import copies, programs
from denoise_core.backends.nvidia.runtime.device import STICKY_ERRORS
from denoise_core.backends.selection.choice import create_backend
from denoise_core.filter.runner import Runner
from denoise_core.monitor import QUIET
from denoise_core.network.catalogue import load_variant
from denoise_core.options import Options

SMALL = LAYER_CASES["upsample and concatenate"]
ILLEGAL_ADDRESS = 700


@pytest.fixture
def backend(gpu):
    return create_backend("cuda", Options())


def run_tiled(runner, sources):
    def work():
        images = [runner.backend.upload(source) for source in sources]
        target = runner.backend.empty(sources[0].shape)
        runner.run(SMALL, LINEAR, images, target, QUIET)
        return runner.backend.download(target)

    return runner.attempt(work, QUIET)


def test_one_graph_replays_frames_that_differ(backend_name, gpu):
    backend = create_backend(backend_name, Options())
    for seed, size in enumerate([(20, 30), (20, 30), (17, 18), (32, 32)]):
        check(backend, SMALL, LINEAR, noisy_render(*size, seed))
    assert gpu.replays == 3


def test_no_graph_outlives_the_memory_that_it_points_into(backend_name, monkeypatch):
    monkeypatch.setattr(programs, "CONSTANTS_BYTES", 1)
    backend, other = create_backend(backend_name, Options()), LAYER_CASES["convolve"]
    for network, side in [(SMALL, 16), (SMALL, 16), (SMALL, 33), (SMALL, 16), (other, 16)] * 2:
        check(backend, network, LINEAR, noisy_render(side, 16))


def test_a_callers_stream_may_go_once_the_work_is_done(backend_name, gpu):
    backend = create_backend(backend_name, Options())
    for side in (16, 17, 17, 33):
        with gpu.Stream(non_blocking=True):
            check(backend, SMALL, LINEAR, noisy_render(side, 16))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_one_bad_value_is_found_wherever_it_is(backend, bad, channels):
    for place in [(0, 0, 0), (1, 70, 0), (2, 140, channels - 1)]:
        array = np.full((3, 141, channels), 3e38, np.float32)
        array[place] = bad
        image = backend.upload(array)
        assert backend.are_finite([image[::-1], image[:, 1:-1:2], image]) == [False, True, False]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_copies_in_more_bands_than_there_are_buffers(backend, monkeypatch, dtype):
    monkeypatch.setattr(copies, "SLOT_BYTES", 1000)
    arrays = np.random.default_rng(0).random((2, 131, 20, 4)).astype(dtype)[:, ::-1, :, :3]
    with backend.working():
        images = [backend.upload(array) for array in arrays]
        for image, array in zip(images, arrays.astype(np.float32), strict=True):
            assert np.array_equal(backend.download(image), array)
            assert np.array_equal(backend.download(image[::2, ::-1]), array[::2, ::-1])


def test_tiles_keep_to_the_budget_and_equal_the_whole(backend_name, gpu):
    sources, whole = noisy_render(16, 300), Runner(Options(backend=backend_name))
    expected = run_tiled(whole, sources)
    whole.release()
    assert gpu.allocated == 0
    budget = whole.backend.memory_needed(SMALL, 16, 150)
    tiled, gpu.peak = Runner(Options(backend=backend_name, max_memory=budget / 1e6)), 0
    assert psnr(run_tiled(tiled, sources), expected) > 90
    weights = len(whole.backend._schedule(SMALL).constants)
    assert gpu.peak <= budget - programs.CONSTANTS_BYTES + weights


def test_a_full_card_gets_smaller_tiles(gpu):
    sources, runner = noisy_render(16, 300), Runner(Options(backend="cuda", max_memory=1000))
    expected = run_tiled(runner, sources)
    runner.release()
    gpu.capacity, gpu.peak = gpu.peak + 4 * expected.nbytes - 1, 0
    assert np.array_equal(run_tiled(runner, sources), expected)
    assert gpu.peak + 4 * expected.nbytes <= gpu.capacity


def test_the_stand_in_refuses_memory_past_its_capacity(gpu):
    gpu.capacity = 1000
    image = gpu.empty((100,), np.float32)
    views, doubled = [image[::2], image.reshape(10, 10)], image * 2
    for allocate in (lambda: gpu.empty((51,), np.float32), lambda: views[1] + 1):
        with pytest.raises(MemoryError):
            allocate()
    del doubled
    with pytest.raises(RuntimeError, match="status 2"):
        gpu.Memory(600)
    gpu.get_default_memory_pool().free_all_blocks()
    assert gpu.Memory(600).size == 600


def test_no_tensor_passes_32_bits(backend):
    network = load_variant("rt_hdr_calb_cnrm_large")
    assert backend.memory_needed(network, 2160, 3840) < 4e9
    assert backend.memory_needed(network, 4320, 7680) > 1e15


def test_tensors_share_memory_only_when_their_lives_do_not_meet():
    schedule = schedule_network(load_variant("rt_hdr_alb_nrm"))
    # The peak is the second last stage: 64 channels in, 32 out, two bytes each.
    assert schedule.arena_bytes(1088, 1920) / (1088 * 1920) == pytest.approx(192, abs=0.01)


def test_three_large_networks_stay_on_the_card_together():
    large = schedule_network(load_variant("rt_hdr_calb_cnrm_large"))
    assert 3 * len(large.constants) <= programs.CONSTANTS_BYTES


def test_memory_goes_back_when_idle_but_not_during_work(backend, gpu, monkeypatch):
    released, release = threading.Event(), backend.release
    monkeypatch.setattr(backend, "release", lambda: (release(), released.set()))
    monkeypatch.setattr(gpu_backend, "IDLE_SECONDS", 0.01)
    with backend.working():
        check(backend, SMALL, LINEAR, noisy_render(9, 9))
        # The timer of an earlier picture runs out in the middle of this work.
        timer = threading.Thread(target=backend._release_when_idle)
        timer.start()
        timer.join(0.2)
        assert not released.is_set()
        assert gpu.allocated > 0
    assert released.wait(30)
    assert gpu.allocated == 0
    check(backend, SMALL, LINEAR, noisy_render(9, 9))


def test_back_ends_on_several_threads_share_one_handle(cudnn, monkeypatch):
    def work(side):
        backend = create_backend("cudnn", Options())
        for seed in range(3):
            check(backend, SMALL, LINEAR, noisy_render(side, 16, seed))

    create_backend("cudnn", Options())
    monkeypatch.setattr(cudnn, "cudnnCreate", None)
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, (16, 17, 33)))


def test_a_released_back_end_leaves_no_timer_behind(backend):
    backend.empty((1, 1, 1))
    timer = backend._idle_timer
    backend.release()
    timer.join(30)
    assert not timer.is_alive()


def test_kernels_are_compiled_once(backend, gpu):
    check(backend, network_of("3"), LINEAR, noisy_render(9, 9))
    compiled = gpu.nvrtc.compilations
    backend._device._functions.clear()
    check(create_backend("cuda", Options()), network_of("3"), LINEAR, noisy_render(9, 9))
    assert gpu.nvrtc.compilations == compiled > 0


@pytest.mark.parametrize("failure", [ILLEGAL_ADDRESS, 2], ids=["fault", "no memory"])
def test_when_the_gpu_fails_auto_goes_on_with_the_cpu(cudnn, gpu, caplog, failure):
    images, denoiser = noisy_render(9, 9), Denoiser(quality="fast", prefilter="fast")
    named = Denoiser(quality="fast", prefilter="fast", backend="cudnn")
    assert denoiser.backend == "cudnn"
    gpu.failure = failure
    expected = Denoiser(quality="fast", prefilter="fast", backend=KERNEL).denoise(*images)
    assert np.array_equal(denoiser.denoise(*images), expected)
    assert denoiser.backend == KERNEL
    (warning,) = caplog.messages
    assert warning.startswith(f"Quell uses {KERNEL}, as cudnn and cuda failed. ")
    assert ("save your work and restart" in warning) == (failure == ILLEGAL_ADDRESS)
    with named, pytest.raises(QuellError, match="cudnn back end failed"):
        named.denoise(*images)


def test_the_sticky_errors_are_those_of_cudas_header(real_cudnn):
    roots = map(Path, find_spec("nvidia").submodule_search_locations)
    (header,) = (
        file for root in roots for file in root.glob("cuda_runtime/include/driver_types.h")
    )
    errors = re.findall(
        r"/\*\*((?:(?!\*/).)*)\*/\s*cudaError\w+ *= *(\d+)", header.read_text(), re.S
    )
    sticky = {int(number) for text, number in errors if "relaunched" in text}
    assert sticky == STICKY_ERRORS & {int(number) for _, number in errors}
    assert ILLEGAL_ADDRESS in sticky


def test_a_second_gpu_opens_no_context_on_the_first(backend_name, gpu):
    backend = module_of(backend_name).create(Options(device=1))
    with ThreadPoolExecutor() as pool:
        pool.submit(check, backend, SMALL, LINEAR, noisy_render(9, 9)).result()
    backend.release()
    assert gpu.contexts == {1}
    gpu.runtime.setDevice(0)
    check(backend, SMALL, LINEAR, noisy_render(9, 9))
    assert gpu.runtime.getDevice() == 0
