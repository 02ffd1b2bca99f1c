"""Verdicts on the GPU back ends, from real child processes that meet made-up CuPy packages."""

import subprocess
import sys
from pathlib import Path

import pytest
from gpu_backends.stand_ins import compiler

from denoise_core import Denoiser, QuellError
from denoise_core.backends import preference
from denoise_core.backends.gpu import cache, probe
from denoise_core.backends.protocol import UnusableError
from denoise_core.cli import main
from denoise_core.gpu_libraries.driver import Driver, Gpu
from denoise_core.options import Options

pytestmark = pytest.mark.native

ROOT = Path(__file__).parents[2]
ABORTS = "import os; print('Cannot load symbol cublasLtCreate', flush=True); os.abort()"
STAND_IN = """
sys.path.remove(os.path.dirname(__path__[0]))
del sys.modules["cupy"]
from gpu_backends.stand_ins.cupy import Gpu
sys.modules["cupy"] = gpu = Gpu(90)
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

    monkeypatch.setattr(probe.libraries, "has_cupy", lambda: True)
    return install


def test_an_abort_stays_in_the_child_and_is_remembered(install, caplog, monkeypatch):
    trials = install(ABORTS)
    with caplog.at_level("INFO", "quell"):
        assert Denoiser().backend == Denoiser().backend == "cpu"
    assert "Not using cudnn: It crashed in a trial" in caplog.text
    with pytest.raises(QuellError, match=r"cudnn back end cannot.*cublasLtCreate.*quell doctor"):
        Denoiser(backend="cudnn")
    assert trials() == 2

    monkeypatch.setattr(probe, "find_driver", lambda: Driver((13, 1), (Gpu("Stand-in", (9, 0)),)))
    with pytest.raises(QuellError):
        Denoiser(backend="cudnn")
    monkeypatch.setattr(probe.libraries, "versions", lambda: ["nvidia-cudnn-cu13 9.99"])
    with pytest.raises(QuellError):
        Denoiser(backend="cudnn")
    assert trials() == 4


@pytest.mark.parametrize(
    ("source", "reason", "trials_expected"),
    [
        ("raise ImportError('libcuda is too old')", "libcuda is too old.*cuda13 extra", 1),
        ("raise MemoryError", "no memory to spare", 2),
    ],
    ids=["broken", "full"],
)
def test_only_lasting_failures_are_remembered(install, source, reason, trials_expected):
    trials = install(source)
    for _ in range(2):
        with pytest.raises(UnusableError, match=reason):
            Denoiser(backend="cuda")
    assert trials() == trials_expected


def test_a_trial_that_hangs_is_ended(install, monkeypatch):
    install("import time; time.sleep(600)")
    monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(UnusableError, match="did not end"):
        Denoiser(backend="cuda")


def test_a_cache_that_cannot_be_written_costs_one_trial_a_process(install, tmp_path):
    trials = install(ABORTS)
    (tmp_path / "cache").write_text("a file in the way")
    for _ in range(2):
        with pytest.raises(UnusableError, match="crashed"):
            Denoiser(backend="cuda")
    assert trials() == 1


@needs_compiler
def test_a_sound_back_end_passes_in_a_child(install):
    install(STAND_IN)
    assert probe.examine("cuda", 0) == "Stand-in"


def test_a_wrong_picture_fails_the_trial(backend_name, monkeypatch):
    from denoise_core.backends.gpu import trial, weights

    assert trial.try_out(backend_name, 0).passed
    monkeypatch.setattr(weights, "_TAPS_ON_A_PIXEL", weights._TAPS_ON_A_PIXEL[::-1])
    assert "differs from the CPU's" in trial.try_out(backend_name, 0).text


def test_what_is_plainly_missing_needs_no_child(driver, monkeypatch):
    monkeypatch.setattr(subprocess, "run", None)
    with pytest.raises(UnusableError, match=r"no GPU 3.*0 \(Stand-in\)"):
        Denoiser(backend="cuda", device=3)
    monkeypatch.setattr(probe.libraries, "has_cupy", lambda: False)
    with pytest.raises(UnusableError, match="CuPy is not installed"):
        Denoiser(backend="cudnn")


def test_without_a_gpu_auto_imports_nothing_heavy(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = (
        "import sys, subprocess, denoise_core; subprocess.Popen = None;"
        "print(denoise_core.Denoiser().backend, *sys.modules)"
    )
    backend, *modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).split()
    assert backend == b"cpu"
    assert not {b"cupy", b"denoise_core.backends.gpu.backend"} & set(modules)


def test_the_child_starts_whatever_the_package_is_called(install, tmp_path):
    install("raise ImportError('the child came this far')")
    repository = tmp_path / "bl_ext" / "user_default"
    repository.mkdir(parents=True)
    (repository / "quell").symlink_to(ROOT)
    script = (
        "import sys; sys.path.insert(0, 'libraries');"
        "from bl_ext.user_default.quell.denoise_core.backends.gpu import probe;"
        "print(probe._run_trial('cuda', 0).text)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "the child came this far" in printed


@pytest.mark.parametrize("architecture", [70])
def test_cuda_refuses_a_card_without_its_instructions(gpu):
    with pytest.raises(UnusableError, match="Turing"):
        Denoiser(backend="cuda")


def test_auto_prefers_cuda_only_where_it_has_won(cudnn, monkeypatch):
    assert Denoiser().backend == "cudnn"
    probe.record_winner(0, "cuda")
    assert Denoiser().backend == "cuda"
    monkeypatch.setattr(probe.libraries, "versions", lambda: ["cupy-cuda13x 99"])
    assert preference(Options()) == ("cudnn", "cuda", "cpu")


def test_doctor_tries_again_and_says_what_auto_takes(gpu, capsys, monkeypatch):
    outcomes = {"cudnn": probe.Outcome(False, "It is bent."), "cuda": probe.Outcome(True, "A card")}
    cache.remember("outcomes", ("cuda", probe._machine(0)), outcomes["cudnn"])
    monkeypatch.setattr(probe, "_run_trial", lambda name, index: outcomes[name])
    assert Denoiser().backend == "cpu"
    assert main(["doctor"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "reference usable NumPy"
    assert lines[2:4] == ["cudnn unusable It is bent.", "cuda usable A card"]
    assert lines[-1] == "With backend=auto, Quell uses cuda."
    assert Denoiser().backend == "cuda"
    assert main(["doctor", "--backend", "cudnn"]) == 1
