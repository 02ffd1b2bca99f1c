"""A real Dask scheduler and four worker processes, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from support.files import ENVIRONMENT, contents, quick, start_quick, write_shot

from denoise_core.batch import farm

distributed = pytest.importorskip("distributed")

LOOPBACK = "127.0.0.1"
WORKERS = 4
"""The tests kill three."""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and a client of it."""
    folder = tmp_path_factory.mktemp("dask")
    notice, processes = str(folder / "scheduler.json"), []

    def start(role, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *words]
        command += ["--scheduler-file", notice, "--host", LOOPBACK]
        command += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        processes.append(subprocess.Popen(command, env=ENVIRONMENT, cwd=folder))

    try:
        start("scheduler", "--port", "0", "--idle-timeout", "300s")  # even if pytest crashes
        for _ in range(WORKERS):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        with distributed.Client(scheduler_file=notice, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(WORKERS, timeout=120)
            yield client.scheduler.address, client
    finally:
        for process in processes:
            process.kill()
            process.wait()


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
        from denoise_core.batch.farm import _runner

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
