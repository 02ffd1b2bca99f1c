"""The recipes of `examples/farms/` give the frames of a whole render, in a real Blender."""

import os
import re
import shlex
from dataclasses import replace

import bpy
import numpy as np
import pytest
from support import farms, renders, slurm
from support.farms import AWKWARD, RECIPES, Job

BLENDER = os.environ.get("QUELL_TEST_BLENDER")
ADDON = "bl_ext.user_default.quell"
# Holds each stage up in the middle of its first attempt at frame 2, until Slurm kills the task.
STALL = """
import os, pathlib, time, bpy

@bpy.app.handlers.persistent
def stall(*_):
    scene = bpy.context.scene
    print(f"Rendering with {scene.render.threads} threads", flush=True)
    if scene.frame_current == 2 and "SLURM_RESTART_COUNT" not in os.environ:
        name = f"{os.environ['QUELL_STAGE']}.stalled"
        pathlib.Path(name).touch()
        time.sleep(300)

bpy.app.handlers.render_stats.append(stall)
"""

pytestmark = [
    pytest.mark.skipif(not BLENDER, reason="QUELL_TEST_BLENDER names no executable"),
    farms.needs_bash,
]


def launcher(path, *arguments):
    """An executable that starts Blender with these arguments first."""
    return farms.program(path, f'exec {shlex.join([BLENDER, *arguments])} "$@"')


@pytest.fixture
def job(scene, tmp_path):
    scene.render.resolution_x, scene.render.resolution_y = 48, 40
    scene.quell.enabled, scene.quell.temporal = True, 1
    renders.animate(scene, 3)
    folder = tmp_path / AWKWARD
    blender = launcher(folder / "blender", "--addons", ADDON)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    return Job(blender, folder / "shot.blend", folder / "out" / "frame_####", 1, 3)


@pytest.fixture
def cluster():
    with slurm.cluster() as running:
        yield running


def assert_frames_are_those_of_a_whole_render(job, folder):
    """Every pass to 60 dB of its own range, since trace files round their values."""
    farms.run(job.blender, "-b", job.blend, "-o", folder / "frame_", "-j", str(job.step), "-a")
    ours, expected = renders.frames_in(job.output.parent), renders.frames_in(folder)
    assert sorted(ours) == sorted(expected) == list(range(job.first, job.last + 1, job.step))
    for number, passes in expected.items():
        for name, pixels in passes.items():
            error = np.sqrt(np.mean(np.square(ours[number][name] - pixels, dtype=float)))
            assert error <= 1e-3 * np.abs(pixels).max(), (number, name)


@pytest.mark.parametrize(
    "manager", [farms.MANAGERS[name] for name in ("openjd", "flamenco", "deadline")]
)
def test_a_recipe_gives_the_frames_of_a_whole_render(job, tmp_path, manager):
    job = replace(job, step=2)
    manager(job)
    assert list(job.output.parent.glob("*traces/*.exr"))
    assert_frames_are_those_of_a_whole_render(job, tmp_path / "whole")


@pytest.mark.parametrize("manager", farms.MANAGERS.values())
def test_a_worker_without_quell_fails_and_writes_no_frame(job, tmp_path, manager):
    with pytest.raises(AssertionError, match="AssertionError: Quell is not enabled"):
        manager(replace(job, blender=launcher(tmp_path / "plain", "--factory-startup")))
    assert not list(tmp_path.rglob("*.exr"))


@pytest.mark.slurm
@pytest.mark.parametrize("overwrites", [False, True])
def test_slurm_gives_the_frames_of_a_whole_render_though_tasks_are_requeued(
    cluster, job, scene, tmp_path, overwrites
):
    scene.render.use_overwrite, scene.render.use_placeholder = overwrites, True
    bpy.ops.wm.save_mainfile()
    stalling = launcher(job.blender.with_name("stall"), "--addons", ADDON, "--python-expr", STALL)
    arguments = replace(job, blender=stalling).arguments
    options = "--cpus-per-task=3", "--mem=6G"
    variables = {"CHUNK": 2, "TMPDIR": tmp_path}
    said = cluster.run(RECIPES / "slurm.sh", *arguments, *options, folder=tmp_path, **variables)
    trace, finish = re.findall(r"Job (\d+)", said)
    for stage, task in ("trace", f"{trace}_1"), ("finish", f"{finish}_0"):
        stalled = tmp_path / f"{stage}.stalled"
        cluster.wait_for(lambda path=stalled: path.exists() or cluster.is_idle())
        assert stalled.exists(), [path.read_text() for path in tmp_path.glob("*.log")]
        cluster.run("scontrol", "requeue", task)
    cluster.wait_for(cluster.is_idle)

    assert cluster.tasks("Name", "ArrayTaskID", "RestartCnt") == [
        ("quell-finish", "0", "1"),
        ("quell-finish", "1", "0"),
        ("quell-trace", "0", "0"),
        ("quell-trace", "1", "1"),
        ("quell-trace", "2", "0"),
    ]
    assert set(cluster.tasks("State", "NumCPUs", "MinMemory")) == {("COMPLETED", "3", "6G")}
    log = (tmp_path / f"quell-trace-{trace}_1.log").read_text()
    killed, again = log.split("DUE TO JOB REQUEUE")
    assert "with 3 threads" in killed
    assert "with 3 threads" in again
    assert not list(tmp_path.glob("blender_*"))
    assert_frames_are_those_of_a_whole_render(job, tmp_path / "whole")


@pytest.mark.slurm
def test_slurm_asks_for_cores_and_memory_and_drops_finishing_if_tracing_fails(cluster, tmp_path):
    (tmp_path / "a.blend").touch()
    cluster.run(RECIPES / "slurm.sh", "false", "a.blend", "1-1", "out/", folder=tmp_path)
    cluster.wait_for(cluster.is_idle)
    assert cluster.tasks("Name", "State", "cpus-per-task", "MinMemory", "Requeue") == [
        ("quell-finish", "CANCELLED", "8", "16G", "1"),
        ("quell-trace", "FAILED", "8", "16G", "1"),
    ]
