"""Compare a shot rendered in farm stages with the same shot rendered in one go.

Each frame is traced in a process of its own, and the frames are finished in chunks.

Run it with a Python that has `bpy`, on Linux: `python -m benchmarks.stages scene.blend`.
With `--size` it traces one frame at 1080p instead, and gives the size of its file.
"""

import argparse
import math
import multiprocessing
import resource
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .blender_host import ADDON, installed, timed

FRAMES = 12


class Cost(NamedTuple):
    traces: int
    seconds: float
    megabytes: float


def opened(path: Path) -> Any:
    bpy = import_module("bpy")
    bpy.ops.preferences.addon_enable(module=ADDON)
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy


def prepare(source: Path, shot: Path, height: int, samples: int) -> float:
    """Save the scene as a panning shot, and return the panel's estimate of a trace file's bytes."""
    bpy = opened(source)
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end, scene.cycles.samples = 1, FRAMES, samples
    render, camera = scene.render, scene.camera
    render.resolution_x, render.resolution_y = height * 16 // 9, height
    render.resolution_percentage, scene.cycles.use_adaptive_sampling = 100, False
    render.image_settings.file_format, render.image_settings.color_depth = "OPEN_EXR", "32"
    camera.driver_add("delta_rotation_euler", 2).driver.expression = "frame / 300"
    scene.quell.every_render, scene.quell.temporal, scene.quell.subpixels = True, 2, 2
    scene.quell.traces = "//traces"
    bpy.ops.wm.save_as_mainfile(filepath=str(shot))
    estimate = import_module(f"{ADDON}.operators.stages.folder").shot_bytes(scene) / (FRAMES + 4)
    bpy.ops.preferences.addon_disable(module=ADDON)
    return float(estimate)


def task(shot: Path, stage: str, first: int, last: int) -> Cost:
    bpy = opened(shot)
    scene = bpy.context.scene
    scene.quell.stage, scene.render.filepath = stage, f"//{stage}/"
    scene.frame_start, scene.frame_end, start = first, last, time.process_time()
    with timed(import_module("cycles.engine"), "render") as traces:
        bpy.ops.render.render(animation=True)
    bpy.ops.preferences.addon_disable(module=ADDON)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Cost(len(traces), time.process_time() - start, peak)


def in_a_process(work: Any, *arguments: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def decibels(one: Path, other: Path) -> float:
    from denoise_core.files.image import read_image

    ours, theirs = (read_image(path).parts[0].clip(0, 1) ** (1 / 2.2) for path in (one, other))
    return -10 * math.log10(np.mean(np.square(ours - theirs), dtype=float) + 1e-30)


def compare(shot: Path) -> list[str]:
    def line(name: str, costs: list[Cost]) -> str:
        traces, seconds, _ = map(sum, zip(*costs, strict=True))
        peak = max(each.megabytes for each in costs)
        return f"{name}: {traces} traces, {seconds:.0f} processor seconds, peak {peak:.0f} MB"

    def run(stage: str, length: int) -> list[Cost]:
        starts = range(1, FRAMES + 1, length)
        return [in_a_process(task, shot, stage, each, each + length - 1) for each in starts]

    runs = [("whole", FRAMES), ("trace", 1), ("finish", FRAMES), ("finish", 4)]
    lines = [line(f"{stage}, {length} a process", run(stage, length)) for stage, length in runs]
    whole, finished = shot.with_name("whole"), shot.with_name("finish")
    worst = min(decibels(each, finished / each.name) for each in whole.iterdir())
    return [*lines, f"The worst finished frame is {worst:.1f} dB from the whole render's."]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--height", type=int, default=180)
    parser.add_argument("--samples", type=int, default=16)
    parser.add_argument("--size", action="store_true")
    given = parser.parse_args()
    with installed(), tempfile.TemporaryDirectory() as folder:
        shot, height = Path(folder, "shot.blend"), 1080 if given.size else given.height
        estimate = in_a_process(prepare, given.scene.absolute(), shot, height, given.samples)
        if given.size:
            in_a_process(task, shot, "trace", 6, 6)
        lines = [] if given.size else compare(shot)
        size = max(each.stat().st_size for each in Path(folder, "traces").glob("*.exr"))
    print(*lines, f"A trace file: {size / 1e6:.1f} MB; estimated {estimate / 1e6:.1f}", sep="\n")


if __name__ == "__main__":
    main()
