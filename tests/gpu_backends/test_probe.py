"""Self-tests of the GPU back ends, in real child processes that meet made-up CuPy packages."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from gpu_backends.stand_ins import compiler
from support.networks import KERNEL

from denoise_core import Denoiser, QuellError
from denoise_core.backends.nvidia.runtime import weights
from denoise_core.backends.nvidia.setup import driver as nvidia_driver
from denoise_core.backends.nvidia.setup import libraries
from denoise_core.backends.nvidia.setup.driver import Driver, Gpu
from denoise_core.backends.protocol import UnusableError
from denoise_core.backends.selection import probe, self_test
from denoise_core.backends.selection.choice import create_backend
from denoise_core.backends.selection.harness import LEAST_DECIBELS
from denoise_core.cli import main
from denoise_core.filter.runner import Runner
from denoise_core.options import Options

ROOT = Path(__file__).parents[2]
SMALL = "rt_hdr_calb_cnrm_small"
ABORTS = "import os; print('Cannot load symbol cublasLtCreate', flush=True); os.abort()"
STAND_IN = """
sys.path.remove(os.path.dirname(__path__[0]))
del sys.modules["cupy"]
from gpu_backends.stand_ins.cupy import Gpu
sys.modules["cupy"] = gpu = Gpu(90)
from denoise_core.backends.selection import self_test
self_test.CHECKED_SIZE, self_test.TIMED_SIZES = (5, 7), [(1, 1)]
self_test.FAMILY = "rt_hdr_calb_cnrm_small"
"""
needs_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not compiler.COMPILER, reason="the stand-in needs Linux and g++"
)


@pytest.fixture
def install(driver, tmp_path, monkeypatch):
    """Makes a `cupy` of some source code. Returns a function that counts its imports."""

    def install(source):
        package, imports = tmp_path / "libraries" / "cupy", tmp_path / "imports"
        package.mkdir(parents=True, exist_ok=True)
        count = f"import os, sys\nwith open({str(imports)!r}, 'a') as file: file.write('.')\n"
        (package / "__init__.py").write_text(count + source)
        monkeypatch.syspath_prepend(package.parent)
        return lambda: len(imports.read_text())

    monkeypatch.setattr(libraries, "has_cupy", lambda: True)
    return install


def test_an_abort_stays_in_the_child_and_is_remembered(install, caplog, monkeypatch):
    children = install(ABORTS)
    with caplog.at_level("INFO", "quell"):
        assert Denoiser().backend == Denoiser().backend == KERNEL
    assert "Not using cudnn: Its self-test crashed" in caplog.text
    with pytest.raises(QuellError, match=r"cudnn back end cannot.*cublasLtCreate.*quell doctor"):
        Denoiser(backend="cudnn")
    assert children() == 2

    monkeypatch.setattr(
        nvidia_driver, "find_driver", lambda: Driver((13, 1), (Gpu("Stand-in", (9, 0)),))
    )
    with pytest.raises(QuellError):
        Denoiser(backend="cudnn")
    monkeypatch.setattr(libraries, "versions", lambda: ["nvidia-cudnn-cu13 9.99"])
    with pytest.raises(QuellError):
        Denoiser(backend="cudnn")
    assert children() == 4


@pytest.mark.parametrize(
    ("source", "reason", "expected"),
    [
        ("raise ImportError('libcuda is too old')", "libcuda is too old.*install its libraries", 1),
        ("raise MemoryError", "no memory to spare", 2),
        ("raise OSError(28, 'No space left')", "cannot use a file.*No space left.$", 2),
    ],
    ids=["broken", "full", "full disk"],
)
def test_only_lasting_failures_are_remembered(install, source, reason, expected):
    children = install(source)
    for _ in range(2):
        with pytest.raises(UnusableError, match=reason):
            Denoiser(backend="cuda")
    assert children() == expected


def test_a_cache_that_cannot_be_written_costs_one_self_test_a_process(install, tmp_path):
    children = install(ABORTS)
    (tmp_path / "cache").write_text("a file in the way")
    for _ in range(2):
        with pytest.raises(UnusableError, match="crashed"):
            Denoiser(backend="cuda")
    assert children() == 1


@pytest.mark.skipif(not find_spec("cupy"), reason="CuPy is not installed")
@pytest.mark.parametrize("cache", ["cache", "home/cache"], ids=["writable", "not writable"])
def test_the_real_cupy_needs_no_home_folder_and_compiles_no_cub(tmp_path, cache):
    (tmp_path / "home").write_text("a file in the way, even of root")
    script = (
        "from denoise_core.backends.nvidia.setup.libraries import open_cupy; cupy = open_cupy();"
        "assert not cupy._core.get_reduction_accelerators();"
        # All but asking the card and loading the code is as for any of its own kernels.
        "from unittest.mock import Mock; compiler = cupy.cuda.compiler;"
        "compiler.function, compiler._get_arch = Mock(), lambda: '90';"
        "compiler._get_arch_for_options_for_nvrtc = lambda arch: ('-arch=sm_90', 'cubin');"
        "compiler._compile_module_with_cache('__global__ void nothing() {}')"
    )
    variables = {name: value for name, value in os.environ.items() if not name.startswith("CUPY")}
    variables |= {"HOME": str(tmp_path / "home"), "QUELL_CACHE": str(tmp_path / cache)}
    subprocess.run([sys.executable, "-c", script], env=variables, cwd=ROOT, check=True)
    assert len(list(tmp_path.rglob("*.cubin"))) == (cache == "cache")


@needs_compiler
def test_a_sound_back_end_passes_in_a_child(install):
    install(STAND_IN)
    assert self_test.run("cuda", Options())[0] == "Stand-in"


def test_a_wrong_picture_fails_the_self_test(backend_name, monkeypatch):
    monkeypatch.setattr(self_test, "CHECKED_SIZE", (15, 16))
    monkeypatch.setattr(self_test, "TIMED_SIZES", [(1, 1)])
    assert self_test.measure(create_backend(backend_name, Options()), SMALL)[1] > 0
    monkeypatch.setattr(weights, "_TAPS_ON_A_PIXEL", weights._TAPS_ON_A_PIXEL[::-1])
    problem, seconds = self_test.measure(create_backend(backend_name, Options()), SMALL)
    assert f"dB; target {LEAST_DECIBELS}" in problem
    assert seconds is None


@pytest.mark.parametrize("is_black", [False, True])
def test_the_corner_of_a_timed_picture_is_checked(monkeypatch, is_black):
    def run(network, encoding, sources, target, *rest):
        kernel_run(network, encoding, sources, target, *rest)
        if is_black and len(target) > 100:
            target[-8:, -8:] = 0

    backend = create_backend("cpu", Options())
    backend.name, kernel_run, backend.run = "oidn", backend.run, run
    monkeypatch.setattr(self_test, "TIMED_SIZES", [(170, 201)])
    assert (self_test.measure(backend, SMALL)[1] is None) == is_black


def test_what_is_plainly_missing_needs_no_child(driver, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    with pytest.raises(UnusableError, match=r"no GPU 3.*0 \(Stand-in\)"):
        Denoiser(backend="cuda", device=3)
    monkeypatch.setattr(libraries, "has_cupy", lambda: False)
    with pytest.raises(UnusableError, match="CuPy is not installed"):
        Denoiser(backend="cudnn")


def test_the_child_starts_whatever_the_package_is_called(install, tmp_path):
    install("raise ImportError('the child came this far')")
    repository = tmp_path / "bl_ext" / "user_default"
    repository.mkdir(parents=True)
    (repository / "quell").symlink_to(ROOT)
    script = (
        "import sys; sys.path.insert(0, 'libraries');"
        "from bl_ext.user_default.quell.denoise_core.backends.selection import probe;"
        "probe.ask(0, 'backends.selection.self_test', 'cuda', {})"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert b"Its self-test failed: the child came this far" in done.stderr


@pytest.mark.parametrize("architecture", [70])
def test_cuda_refuses_a_card_without_its_instructions(gpu):
    with pytest.raises(UnusableError, match="Turing"):
        Denoiser(backend="cuda")


@pytest.mark.parametrize("fastest", ["cudnn", "cuda", KERNEL])
def test_auto_takes_whichever_was_fastest_in_its_self_test(cudnn, monkeypatch, capsys, fastest):
    def passed(key, module, name, settings):
        return "ok", ["A card", 0.004 if name == fastest else 0.005]

    monkeypatch.setattr(probe, "_run", passed)
    assert Denoiser().backend == fastest
    assert main(["doctor"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "--device: 0 Stand-in Fastest first" in text
    assert f"at 1080p: {fastest} 4 ms" in text
    assert text.endswith(f"With backend=auto, Quell uses {fastest}.")
    assert main(["doctor", "--backend", "oidn"]) == 1


def test_auto_ranks_for_each_quality(cudnn, monkeypatch, capsys):
    def passed(key, module, name, settings):
        fastest = "cuda" if settings["quality"] == "fast" else "cudnn"
        return "ok", ["A card", 0.004 if name == fastest else 0.005]

    monkeypatch.setattr(probe, "_run", passed)
    runner, qualities = Runner(Options()), ("high", "fast", "balanced", "best")
    assert [Denoiser(quality=each).backend == "cudnn" for each in qualities] == [1, 0, 1, 1]
    assert [runner.suits(Options(quality=each)) for each in qualities] == [1, 0, 1, 1]
    assert not runner.suits(Options(threads=1))
    assert main(["doctor", "--quality", "fast"]) == 0
    assert capsys.readouterr().out.endswith("Quell uses cuda.\n")
