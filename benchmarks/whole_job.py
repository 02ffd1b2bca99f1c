"""Measure the share of a job's time spent outside the networks: `python -m benchmarks.whole_job`.

The job is 1080p with ten light groups, `passes="all"` and quality `high`. It runs from files, and
in Blender, where tracing time is not counted. It needs `bpy`.
"""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from denoise_core import denoise_files

from .blender_host import ADDON, installed, seconds, timed
from .shot_memory import Case, write_frame

SIZE, GROUPS, FRAMES = (1920, 1080), 10, 5


def report(name: str, work: Callable[[], object], core: str, traces: Sequence[float] = ()) -> None:
    with timed(import_module(f"{core}.backends.cpu.backend").Cpu, "run") as runs:
        whole = seconds(work) - sum(traces)
    outside = 1 - sum(runs) / whole
    print(f"{name}: {whole / FRAMES:.1f} s a frame, {outside:.0%} outside the networks", flush=True)


def from_files(folder: Path) -> None:
    for number in range(FRAMES):
        write_frame(folder / f"{number}.exr", Case(SIZE, GROUPS), number, "zip")
    for temporal in 0, 2:
        work = partial(denoise_files, folder, passes="all", temporal=temporal)
        report(f"Files, temporal={temporal}", work, "denoise_core")


def in_blender(folder: Path) -> None:
    bpy, kit = import_module("bpy"), import_module(".quality.kit", __package__)
    scene = kit.new_scene((0, 0, 0))
    kit.shape("plane", (0, 0, 0), 9, kit.matte((0.8, 0.8, 0.8)))
    kit.camera((0, -3, 3), (0, 0, 0), 50)
    for index in range(GROUPS):
        kit.light("AREA", (index - 5, 0, 3), 50, (1, 1, 1), f"lamp{index}")
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.cycles.samples, scene.frame_end, scene.render.filepath = 1, FRAMES, f"{folder}/"
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.enabled, scene.quell.passes, scene.quell.temporal = True, "all", 2
    with timed(import_module(f"{ADDON}.operators.cycles.tracer").Tracer, "trace") as traces:
        work = partial(bpy.ops.render.render, animation=True)
        report("Blender, temporal=2", work, f"{ADDON}.denoise_core", traces)
    bpy.ops.preferences.addon_disable(module=ADDON)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        from_files(Path(scratch))
        with installed():
            in_blender(Path(scratch))
