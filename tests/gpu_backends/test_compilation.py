"""The real NVRTC, through the real CuPy, builds every kernel. That takes no GPU."""

import os
import re
from functools import cache
from importlib.util import find_spec

import pytest
from gpu_backends.stand_ins.cudnn import CARDS, OLD_CARDS
from gpu_backends.stand_ins.cupy import Gpu

from denoise_core.backends.nvidia.cuda import schedule as cuda
from denoise_core.backends.nvidia.cudnn import schedule as cudnn
from denoise_core.backends.nvidia.runtime import backend
from denoise_core.backends.nvidia.runtime.kernels import Kernel, build, compile_kernel
from denoise_core.backends.nvidia.runtime.schedule import Launch
from denoise_core.backends.nvidia.setup import libraries
from denoise_core.backends.protocol import DeviceError
from denoise_core.network.catalogue import load_variant, variants

pytestmark = [
    pytest.mark.skipif(not find_spec("cupy"), reason="needs CuPy (the cuda12 or cuda13 extra)"),
]


@pytest.fixture
def nvrtc():
    return libraries.open_cupy().cuda.nvrtc


@cache
def kernels():
    """Every kernel that any variant needs, once for each file and set of macros."""
    found = [backend._SET_JOB]
    for network in map(load_variant, variants()):
        for schedule in (cuda.schedule_network(network), cudnn.schedule_network(None, network)):
            found += [step.kernel for step in schedule.steps if isinstance(step, Launch)]
    return list({(kernel.file, kernel.macros): kernel for kernel in found}.values())


def load_on_registers(kernel):
    macros = dict(kernel.macros)
    return [macros.get(name, 0) for name in ("UPSAMPLES", "ROWS", "FIRST_CHUNKS")]


@pytest.mark.parametrize("architecture", CARDS)
def test_kernels_compile_without_spills_or_warnings(nvrtc, architecture):
    """The architectures share the kernels out, and each also takes the fullest one."""
    share = kernels()[list(CARDS).index(architecture) :: len(CARDS)]
    chosen = {max(kernels(), key=load_on_registers), *share}
    for kernel in kernels() if os.environ.get("QUELL_TEST_SWEEP") else chosen:
        code, log = compile_kernel(nvrtc, kernel, architecture, "--ptxas-options=-v")
        assert code.startswith(b"\x7fELF")
        assert kernel.function.encode() in code
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}, kernel
        assert "warning" not in log


def test_the_kernels_around_cudnn_compile_for_maxwell(nvrtc):
    if min(OLD_CARDS) not in nvrtc.getSupportedArchs():
        pytest.skip("CUDA 12 is the last for these cards")
    for kernel in {
        each.file: each for each in kernels() if each.file.name != "convolve.cu"
    }.values():
        assert compile_kernel(nvrtc, kernel, min(OLD_CARDS))[0].startswith(b"\x7fELF")


def test_a_gpu_newer_than_the_compiler_gets_ptx(nvrtc):
    code, _ = compile_kernel(nvrtc, backend._SET_JOB, 990)
    assert b".entry set_job" in code


def test_a_failed_compilation_is_a_device_error(nvrtc, tmp_path):
    (tmp_path / "broken.cu").write_text("#error no good")
    with pytest.raises(DeviceError, match=r"(?s)broken\.cu.*no good"):
        compile_kernel(nvrtc, Kernel(tmp_path / "broken.cu", "none"), 90)
    with pytest.raises(DeviceError, match="too old"):
        compile_kernel(nvrtc, backend._SET_JOB, 30)


def test_compiled_code_is_kept_and_a_damaged_copy_is_not_used(nvrtc, driver, tmp_path):
    code = build(nvrtc, backend._SET_JOB, 90)
    (stored,) = (tmp_path / "cache" / "kernels").iterdir()
    written = stored.stat().st_ino
    assert build(nvrtc, backend._SET_JOB, 90) == code
    assert stored.stat().st_ino == written
    stored.write_bytes(stored.read_bytes()[:-100])
    assert build(nvrtc, backend._SET_JOB, 90) == code


def test_the_stand_in_offers_nothing_that_cupy_lacks():
    cupy, gpu = libraries.open_cupy(), Gpu(90)
    cuda = cupy.cuda
    offers = {
        cupy: "ndarray empty asarray ascontiguousarray from_dlpack get_default_memory_pool",
        cuda: "Device Stream Event Memory Module PinnedMemory PinnedMemoryPointer "
        "get_current_stream get_elapsed_time",
        cupy.ndarray: "get __dlpack__ __dlpack_device__",
        cuda.Stream: "synchronize record wait_event begin_capture end_capture",
        cuda.Module: "load get_function",
        cuda.Memory: "ptr size",
        cuda.Graph: "launch",
        cuda.MemoryPool: "free_bytes free_all_blocks",
        cuda.runtime: " ".join(vars(gpu.runtime)),
        cuda.driver: " ".join(vars(gpu.driver)),
        cuda.compiler: " ".join(vars(gpu.compiler)),
    }
    for owner, names in offers.items():
        assert [name for name in names.split() if not hasattr(owner, name)] == []
    for name, value in vars(gpu.runtime).items():
        assert not isinstance(value, int) or getattr(cuda.runtime, name) == value
