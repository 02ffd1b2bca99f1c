"""What `auto` makes of a machine with GPUs, through real self-tests in child processes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.oidn import build_with_gpus, library_in
from support.pictures import noisy_render, psnr
from support.self_tests import shorten

from denoise_core import Denoiser, QuellError, denoise
from denoise_core.backends.cpu import integers, library
from denoise_core.backends.oidn import location
from denoise_core.backends.selection import choice, devices, machine, probe
from denoise_core.cli import main
from denoise_core.diagnostics.race import peer_of
from denoise_core.options import Options

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the made-up GPUs are for Linux"),
]

QUICK = {"quality": "fast", "prefilter": "fast"}
RENDER = noisy_render(20, 20)


@pytest.fixture(scope="module")
def with_gpus(tmp_path_factory):
    return build_with_gpus(tmp_path_factory.mktemp("oidn"))


@pytest.fixture
def children(monkeypatch, tmp_path):
    """A machine with a plain CPU, on which `cpu` is very slow. Gives the children that ran."""
    run, started = probe._run, []

    def counted(key, module, *arguments):
        started.append(arguments[0] if arguments else "list")
        if started[-1] == "cpu":
            return "ok", ["Slow", 1e6]
        return run(key, module, *arguments)

    monkeypatch.setenv("QUELL_CACHE", str(tmp_path))
    monkeypatch.setattr(probe, "_run", counted)
    shorten(monkeypatch, "rt_hdr_calb_cnrm_small")
    monkeypatch.setattr(probe, "_hung_at", {})
    monkeypatch.setattr(devices, "nvidia_gpus", list)
    monkeypatch.setattr(machine, "gpu_drivers", list)
    monkeypatch.setattr(library, "has_amx", lambda: False)
    monkeypatch.setattr(integers, "is_faster", lambda options: False)
    return started


@pytest.fixture
def self_tests(children, with_gpus, monkeypatch):
    """The same, with GPUs."""
    monkeypatch.setenv(location.VARIABLE, with_gpus)
    monkeypatch.setattr(machine, "gpu_drivers", lambda: ["a driver"])
    return children


def warnings_when_cpu_takes_over(caplog, denoiser=None):
    caplog.clear()
    denoiser = denoiser or Denoiser(**QUICK)
    for _ in range(2):
        assert np.array_equal(denoiser.denoise(*RENDER), denoise(*RENDER, backend="cpu", **QUICK))
    assert denoiser.backend == "cpu"
    return [record.message for record in caplog.records]


def test_a_plain_cpu_starts_no_child_and_imports_nothing_heavy():
    script = (
        "import sys, subprocess, denoise_core; subprocess.Popen = None;"
        "print(denoise_core.Denoiser().backend, *sys.modules)"
    )
    if machine.gpu_drivers() or devices.nvidia_gpus() or library.has_amx():
        pytest.skip("this machine has more than a plain CPU")
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    backend, *modules = output.decode().split()
    assert backend in ("cpu", "cpu16")
    assert not [name for name in modules if name.endswith(("cupy", "pyoidn", "runtime.backend"))]


def test_the_fastest_is_found_once_and_remembered(self_tests, caplog):
    for _ in range(2):
        denoiser = Denoiser(**QUICK)
        assert psnr(denoiser.denoise(*RENDER), denoise(*RENDER, backend="cpu", **QUICK)) >= 80
        assert denoiser._runner.description.startswith("oidn (Radeon Stand-in, Open Image")
    assert self_tests == ["list", "oidn", "cpu"]
    assert not caplog.records


@pytest.mark.parametrize("has_amx", [False, True])
def test_the_librarys_cpu_device_is_a_rival_only_with_amx(children, monkeypatch, has_amx):
    monkeypatch.setenv(location.VARIABLE, library_in("pyoidn"))
    monkeypatch.setattr(machine, "gpu_drivers", lambda: ["of a GPU that it does not support"])
    monkeypatch.setattr(library, "has_amx", lambda: has_amx)
    processor = len(devices.list_devices()) - 1
    assert choice.rank(Options(device=processor))[0] == ["oidn", "cpu"][not has_amx :]


def test_gpus_of_every_maker_are_listed_with_cudas_numbers_first(self_tests, monkeypatch):
    monkeypatch.setenv("GEFORCES", "1")
    monkeypatch.setattr(devices, "nvidia_gpus", lambda: ["Old", *["GeForce Stand-in"] * 2])
    listed = [(each.name, each.in_oidn and each.in_oidn.id) for each in devices.list_devices()]
    assert listed == [
        ("Old", None),
        ("GeForce Stand-in", 1),
        ("GeForce Stand-in", 2),
        ("Radeon Stand-in", 0),
        ("Processor", 3),
    ]
    with pytest.raises(QuellError, match="does not support the Old"):
        Denoiser(backend="oidn", device=0)
    with pytest.raises(QuellError, match=r"no GPU 7.*3 \(Radeon Stand-in\), 4 \(Processor\)"):
        Denoiser(backend="oidn", device=7)


def test_of_several_models_the_fastest_is_taken_not_the_first(self_tests, monkeypatch):
    monkeypatch.setenv("GEFORCES", "1")
    monkeypatch.setenv("FAULT", "slow Radeon")
    assert Denoiser(**QUICK)._runner.description.startswith("oidn (GeForce")
    assert Denoiser(**QUICK, device=0)._runner.description.startswith("oidn (Radeon")
    assert self_tests == ["list", "oidn", "oidn", "cpu"]


def test_another_major_version_is_passed_over_without_a_warning(self_tests, monkeypatch, caplog):
    monkeypatch.setenv("FAULT", "version 3")
    assert warnings_when_cpu_takes_over(caplog) == []
    assert peer_of("cpu", Options()) is None
    with pytest.raises(QuellError, match="This is Open Image Denoise 3"):
        Denoiser(backend="oidn")


def test_blenders_library_is_found_in_any_major_version(tmp_path, monkeypatch):
    for name in ("_in_blender", "_blenders"):
        monkeypatch.setattr(location, name, None)
    (tmp_path / "lib").mkdir()
    for version in ("3", "3.0.0"):
        (tmp_path / f"lib/libOpenImageDenoise.so.{version}").touch()
    location.use_blenders(str(tmp_path / "6.0"), built_with_oidn=True)
    assert location.find_library() == str(tmp_path / "lib/libOpenImageDenoise.so.3")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("crash at start", "self-test crashed"),
        ("crash", "self-test crashed"),
        ("error", "the device was lost"),
        ("wrong", "picture differs"),
    ],
)
def test_a_faulty_library_gives_way_with_one_warning(self_tests, monkeypatch, caplog, fault, said):
    monkeypatch.setenv("FAULT", fault)
    for _ in range(2):
        (warning,) = warnings_when_cpu_takes_over(caplog)
        assert warning.startswith("Quell uses cpu, as oidn failed.")
        assert said in warning
    assert len(self_tests) == len(set(self_tests))
    with pytest.raises(QuellError, match=said):
        Denoiser(backend="oidn")


@pytest.mark.parametrize("path", [None, "gone.so", __file__], ids=["none", "gone", "damaged"])
def test_a_missing_library_gives_way_with_one_warning(self_tests, monkeypatch, caplog, path):
    monkeypatch.setattr(location, "find_library", lambda: path)
    (warning,) = warnings_when_cpu_takes_over(caplog)
    assert ("cannot be loaded" if path else "not installed") in warning


@pytest.mark.parametrize("fault", ["error", "full"])
def test_a_failure_at_work_gives_way_with_one_warning(self_tests, monkeypatch, caplog, fault):
    denoiser = Denoiser(**QUICK)
    assert denoiser.backend == "oidn"
    monkeypatch.setenv("FAULT", fault)
    assert len(warnings_when_cpu_takes_over(caplog, denoiser)) == 1


@pytest.mark.parametrize("fault", ["hang at start", "hang"])
def test_a_self_test_that_timed_out_is_run_again(self_tests, monkeypatch, caplog, fault):
    if fault == "hang":
        devices.list_devices()
    with monkeypatch.context() as hanging:
        hanging.setenv("FAULT", fault)
        hanging.setattr(probe, "TIMEOUT_SECONDS", 1)
        (warning,) = warnings_when_cpu_takes_over(caplog)
    assert "did not end" in warning
    assert Denoiser(**QUICK).backend == "cpu"
    monkeypatch.setattr(probe, "_hung_at", {})  # as in the next process
    assert Denoiser(**QUICK).backend == "oidn"


def test_a_wrong_picture_disqualifies_until_doctor_is_run(self_tests, monkeypatch, capsys):
    monkeypatch.setenv("FAULT", "wrong")
    assert Denoiser().backend == "cpu"
    monkeypatch.delenv("FAULT")
    # What the preferences do, on opening and at Check Again; and an update of the driver.
    choice.statuses(Options())
    probe.forget()
    monkeypatch.setattr(machine, "gpu_drivers", lambda: ["a newer driver"])
    assert Denoiser().backend == "cpu"
    assert main(["doctor"]) == 0
    assert capsys.readouterr().out.endswith("Quell uses oidn.\n")
    assert Denoiser().backend == "oidn"


def test_linux_shows_its_gpus_in_files(tmp_path):
    (tmp_path / "dev/dri").mkdir(parents=True)
    for name, maker in (("renderD128", "0x1af4"), ("renderD129", "0x1002")):
        assert not machine._linux_drivers(tmp_path)
        (tmp_path / "dev/dri" / name).touch()
        (card := tmp_path / "sys/class/drm" / name / "device").mkdir(parents=True)
        (card / "vendor").write_text(f"{maker}\n")
        (card / "device").write_text("0x744c\n")
    (tmp_path / "dev/nvidia0").touch()
    assert [each.split()[0] for each in machine._linux_drivers(tmp_path)] == ["0x1002", "nvidia0"]
