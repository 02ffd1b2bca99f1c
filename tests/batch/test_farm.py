"""A real Dask scheduler and four worker processes, all on loopback."""

import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import pytest
from support.files import CHECKOUT, ENVIRONMENT, contents, quick, start_quick, write_shot

from denoise_core import denoise_files
from denoise_core.batch import farm

distributed = pytest.importorskip("distributed")

LOOPBACK = "127.0.0.1"
WORKERS = 4
"""The tests kill three."""


@contextmanager
def scheduler_in(folder):
    """Gives a client, a function that starts a worker, and the processes."""
    notice, processes = str(folder / "scheduler.json"), []

    def start(role, *words, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words]
        command += ["--scheduler-file", notice, "--host", LOOPBACK]
        command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        processes.append(subprocess.Popen(command, env=ENVIRONMENT | variables, cwd=folder))

    try:
        start("scheduler", "--port", "0", "--idle-timeout", "300s")  # even if pytest crashes
        with distributed.Client(scheduler_file=notice, set_as_default=False, timeout=120) as client:
            words = "--nthreads", "1", "--no-nanny", "--local-directory", folder
            yield client, partial(start, "worker", *words), processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and a client of it."""
    with scheduler_in(tmp_path_factory.mktemp("dask")) as (client, start_worker, _):
        for _ in range(WORKERS):
            start_worker()
        client.wait_for_workers(WORKERS, timeout=120)
        yield client.scheduler.address, client


@pytest.mark.parametrize("temporal", [0, 1])
def test_a_farm_writes_the_same_files_and_reports(tmp_path, monkeypatch, cluster, temporal):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    write_shot(tmp_path, [1, 2, 3, 4, 5, 6, 8, 9])[1].write_text("cut")
    words = "shot_####.exr", "--temporal", temporal
    alone = quick(*words, "-o", "alone", status=1)
    spread = quick(*words, "-o", "farm", "--scheduler", cluster[0], status=1)
    assert len(contents(tmp_path / "farm")) == 7
    assert contents(tmp_path / "farm") == contents(tmp_path / "alone")
    ends = [sorted((r["input"], r["status"]) for r in ran.reports) for ran in (alone, spread)]
    assert ends[0] == ends[1]
    assert "Progress: 100%" in spread.err


def test_each_worker_keeps_its_denoiser(tmp_path, cluster):
    write_shot(tmp_path, range(24))
    quick(tmp_path, "--scheduler", cluster[0])

    def counts():
        from denoise_core.batch.worker import _runner

        return _runner.cache_info()[:2]

    hits, misses = zip(*cluster[1].run(counts).values(), strict=True)
    assert max(misses) == 1
    assert sum(hits) >= 2


def test_ctrl_c_stops_the_workers(tmp_path, cluster):
    def hold_each_run_after_its_first_frame(dask_worker):
        from denoise_core.batch import streaming

        def load(job, shot, load=streaming.load):
            is_held = job.source.name.startswith("held") and job != shot.jobs[0]
            for _ in range(3000 * is_held):
                if any(t.state == "cancelled" for t in list(dask_worker.state.tasks.values())):
                    break
                time.sleep(0.01)
            return load(job, shot)

        streaming.load = load

    cluster[1].run(hold_each_run_after_its_first_frame)
    write_shot(tmp_path, range(48), "held_{}.exr")
    with start_quick(tmp_path, "--scheduler", cluster[0]) as process:
        while not list(tmp_path.glob("denoised/*.exr")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert process.returncode == 130
    while any(cluster[1].run(lambda dask_worker: dask_worker.state.executing_count).values()):
        time.sleep(0.05)
    # Left alone, each worker would finish its run of four.
    assert len(contents(tmp_path / "denoised")) <= WORKERS


def test_a_frame_that_kills_its_worker_fails_alone_after_two(tmp_path, cluster):
    def set_trap():
        from denoise_core.batch import streaming

        def load(job, shot, load=streaming.load):
            if job.source.name == "trap_5.exr":
                os._exit(1)
            return load(job, shot)

        streaming.load = load

    address, client = cluster
    client.run(set_trap)
    write_shot(tmp_path, range(12), "trap_{}.exr")
    alive, ran = len(client.nthreads()), quick(tmp_path, "--scheduler", address, status=1)
    assert [each["frame"] for each in ran.reports if each["status"] != "denoised"] == [5]
    assert len(ran.reports) == 12
    assert len(client.nthreads()) == alive - 2


def test_a_worker_killed_while_it_writes(tmp_path, cluster):
    def set_trap():
        from denoise_core.files import atomic

        def move(partial, target, check, move=atomic.move):
            if target == tmp_path / "farm/shot_0005.exr" and not (tmp_path / "sprung").exists():
                (tmp_path / "sprung").touch()
                os._exit(1)
            move(partial, target, check)

        atomic.move, atomic._LIVELY_SECONDS = move, 0

    write_shot(tmp_path, range(16), size=(96, 128))
    quick(tmp_path, "-o", tmp_path / "alone")
    address, client = cluster
    client.run(set_trap)
    alive = len(client.nthreads())
    ran = quick(tmp_path, "-o", tmp_path / "farm", "--scheduler", address)
    assert len(client.nthreads()) == alive - 1
    assert len(ran.reports) == 16
    assert contents(tmp_path / "farm") == contents(tmp_path / "alone")


def test_workers_without_this_quell_are_named_and_left_out(tmp_path, monkeypatch, caplog):
    # A package that cannot be imported hides the one that the tests' environment has.
    (tmp_path / "none").mkdir()
    (tmp_path / "none/denoise_core.py").write_text("raise ModuleNotFoundError('No such module')")
    shutil.copytree(CHECKOUT / "denoise_core", tmp_path / "other/denoise_core")
    (tmp_path / "other/denoise_core/feature.py").write_text("NEW = True")
    write_shot(tmp_path, range(9))
    with scheduler_in(tmp_path) as (client, start_worker, processes):
        words = tmp_path / "shot_####.exr", "--scheduler", client.scheduler.address
        for name in ("none", "other"):
            start_worker(PYTHONPATH=str(tmp_path / name))
        client.wait_for_workers(2, timeout=120)
        misfits, ran = list(client.nthreads()), quick(*words, status=1)
        assert ran.errors[0].startswith("quell: error: No worker has Quell ")
        assert all(said in caplog.text for said in (*misfits, "No such module", "It has Quell "))

        start_worker()
        client.wait_for_workers(3, timeout=120)
        assert len(quick(*words).reports) == len(contents(tmp_path / "denoised")) == 9

        # As if they had joined since the client last looked, they get the first runs.
        look, late = farm._Farm.fit_workers, [list(client.nthreads())] * 2
        with monkeypatch.context() as patch:
            patch.setattr(farm._Farm, "fit_workers", lambda f: late.pop() if late else look(f))
            assert len(quick(*words, "-o", tmp_path / "late").reports) == 9
        assert contents(tmp_path / "late") == contents(tmp_path / "denoised")
        assert all(process.poll() is None for process in processes)

        monkeypatch.setattr(farm, "_CONNECT_SECONDS", 1)
        results = denoise_files(
            words[0],
            tmp_path / "cut",
            scheduler=words[2],
            quality="fast",
            on_result=lambda result: processes[0].kill(),
        )
    assert [each.status for each in results] == ["denoised"] * 4 + ["failed"] * 5


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's malloc")
def test_under_a_nanny_freed_memory_is_used_again():
    script = (
        "import numpy, resource; from denoise_core.batch import worker\n"
        "for _ in range(2):\n"
        "    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt\n"
        "    for _ in range(100): numpy.ones(100_000)\n"
        "    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)\n"
        "    worker._keep_freed_memory()"
    )
    nannys = pytest.importorskip("dask").config.get("distributed.nanny.pre-spawn-environ")
    variables = ENVIRONMENT | {name: str(value) for name, value in nannys.items()}
    faults = subprocess.check_output([sys.executable, "-c", script], env=variables).split()
    assert int(faults[0]) > 20 * int(faults[1])


def test_no_scheduler_there(tmp_path, monkeypatch):
    monkeypatch.setattr(farm, "_CONNECT_SECONDS", 0.2)
    write_shot(tmp_path, [1])
    with socket.socket() as silent:
        silent.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{silent.getsockname()[1]}"
        assert "Cannot reach" in quick(tmp_path, "--scheduler", address, status=1).errors[0]


def test_without_dask(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    write_shot(tmp_path, [1])
    assert (
        "pip install distributed"
        in quick(tmp_path, "--scheduler", f"{LOOPBACK}:0", status=1).errors[0]
    )
