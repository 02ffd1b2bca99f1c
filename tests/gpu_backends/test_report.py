"""`quell doctor --gpu-report`: its checks on the stand-ins, in small, and its child processes."""

import re

import pytest
from support.networks import KERNEL
from support.self_tests import shorten

from denoise_core import Denoiser
from denoise_core.backends.nvidia.runtime import backend, programs, weights
from denoise_core.backends.nvidia.setup import libraries
from denoise_core.cli import main
from denoise_core.diagnostics.gpu_report import memory, pictures, report, speed
from denoise_core.diagnostics.gpu_report.check import Mark
from denoise_core.network.catalogue import variants


@pytest.fixture
def small(monkeypatch, cudnn):
    """Pictures that the stand-ins get through in a moment."""
    for module in (pictures, memory):
        monkeypatch.setattr(module, "FRAME", (4, 4))
    monkeypatch.setattr(pictures, "ODD_SIZES", ((1, 1), (5, 7)))
    monkeypatch.setattr(pictures, "SMALL_FRAME", (5, 7))
    monkeypatch.setattr(pictures, "REPEATS", 2)


def test_the_picture_checks_tell_right_from_wrong(small, monkeypatch):
    checks = pictures.checks("cudnn", 0)
    assert checks.keys() >= variants().keys()
    for title in (
        "rt_ldr_small",
        "rt_nrm",
        "repeats, fast",
        "light passes",
        "subpixels=2 temporal=2",
        "quality=fast alpha=denoise strength=0.5",
    ):
        assert checks[title]().mark == Mark.OK, title
    monkeypatch.setattr(weights, "_TAPS_ON_A_PIXEL", weights._TAPS_ON_A_PIXEL[::-1])
    assert checks["rt_hdr_small"]().mark == Mark.WRONG


def test_the_tile_check_uses_tiles(small, monkeypatch):
    widths, get = [], programs.Programs.get
    monkeypatch.setattr(pictures, "ODD_SIZES", ((1, 601),))
    monkeypatch.setattr(
        programs.Programs, "get", lambda *given: widths.append(given[3]) or get(*given)
    )
    assert pictures.checks("cudnn", 0)["tiles, fast"]().mark == Mark.OK
    assert max(widths) < 310


def test_the_memory_check_sees_a_broken_budget(small, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET_MEGABYTES", 70)
    monkeypatch.setattr(backend.GpuBackend, "memory_needed", lambda *given: 0)
    assert memory.checks("cudnn", 0)["8K, max_memory=70"]().mark == Mark.OK
    monkeypatch.setattr(memory, "BUDGET_MEGABYTES", 40)
    finding = memory.checks("cudnn", 0)["8K, max_memory=40"]()
    # 16 MiB of workspace, 32 MiB for the copies, and the weights.
    assert (finding.mark, finding.text[:5]) == (Mark.FAILED, "59 MB")


def test_the_speed_check_is_the_benchmarks_race(monkeypatch):
    pytest.importorskip("pyoidn")
    monkeypatch.setattr(speed, "FRAME", (4, 4))
    monkeypatch.setattr(speed, "REPEATS", 1)
    part = r"\S+ ms, \S+x OIDN"
    text = speed.checks("oidn", 0)["fast"]().text
    assert re.fullmatch(f"on the device {part}; host to host {part}", text)


@pytest.fixture
def doctor(cudnn, tmp_path, monkeypatch):
    """Runs the command with one part, whose second check on each back end is an expression."""

    def doctor(**expressions):
        (tmp_path / "part.py").write_text(
            "import os, time\n"
            "from denoise_core.diagnostics.gpu_report.check import Finding\n"
            "def checks(backend, device):\n"
            "    fine = lambda: Finding('ok', 'fine')\n"
            f"    second = lambda: eval({expressions!r}[backend])\n"
            "    return {'first': fine, 'second': second, 'third': fine}\n"
        )
        status = main(["doctor", "--gpu-report", str(tmp_path / "report.txt")])
        return status, " ".join((tmp_path / "report.txt").read_text().split())

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(report, "PARTS", ("part",))
    return doctor


def test_a_clean_report_names_the_machine_and_the_choice(doctor):
    status, text = doctor(cudnn="Finding('ok', '')", cuda="Finding('-', '')")
    assert status == 0
    assert "Compute capability 9.0; driver for CUDA 13.0" in text
    assert text.endswith("cuda: 2 ok, 1 not judged With backend=auto, Quell uses cudnn.")


def test_a_wrong_picture_keeps_a_back_end_out_of_use(doctor):
    status, text = doctor(cudnn="Finding('WRONG', '')", cuda="Finding('WRONG', '')")
    assert (status, Denoiser().backend) == (1, KERNEL)
    assert text.endswith(f"cuda: 2 ok, 1 WRONG With backend=auto, Quell uses {KERNEL}.")


def test_an_error_or_a_crash_is_reported_where_it_happened(doctor):
    status, text = doctor(cudnn="print('last words', flush=True) or os.abort()", cuda="1 / 0")
    assert status == 1
    assert "ok first fine FAILED second crashed with status -6 last words" in text
    assert re.search(r"part\.py.* - third not run cuda:", text)
    assert "ZeroDivisionError: division by zero ok third fine" in text


def test_a_hang_ends_with_the_time_limit(doctor, monkeypatch):
    monkeypatch.setattr(report, "SECONDS_IN_ALL", 0.5)
    status, text = doctor(cudnn="time.sleep(600)", cuda="time.sleep(600)")
    assert (status, text.count("time ran out")) == (1, 2)


def test_without_a_gpu_the_report_says_so(driver, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(libraries, "has_cupy", lambda: False)
    shorten(monkeypatch, "rt_hdr_calb_cnrm_small")
    assert main(["doctor", "--gpu-report", str(tmp_path / "report.txt")]) == 1
    text = (tmp_path / "report.txt").read_text()
    assert text == capsys.readouterr().out
    assert "CuPy is not installed" in text
    assert "no GPU back end to test" in text
    assert main(["doctor", "--gpu-report", str(tmp_path / "no folder" / "report.txt")]) == 1
    assert "no folder" in capsys.readouterr().err
