"""Running the stages of a small shot, and looking at what they leave. Needs `bpy`."""

import bpy
import numpy as np

from denoise_core.files.passes import read_passes
from support import renders


def make_a_shot(scene, folder):
    scene.render.resolution_x, scene.render.resolution_y = 48, 40
    scene.quell.enabled, scene.quell.temporal = True, 1
    scene.quell.traces = str(folder / "traces")
    scene.render.filepath = str(folder / "out" / "frame_")
    renders.animate(scene, 4)
    return scene


def run(scene, stage, first=None, last=None):
    before = scene.frame_start, scene.frame_end
    scene.quell.stage = stage
    if first:
        scene.frame_start, scene.frame_end = first, last or first
    try:
        bpy.ops.render.render(animation=True)
    finally:
        scene.frame_start, scene.frame_end = before


def trace_file(folder, number):
    return folder / "traces" / f"Scene.ViewLayer.{number:04d}.exr"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def ages(folder):
    return {int(path.stem[-4:]): path.stat().st_mtime_ns for path in folder.glob("frame_*.*")}


def assert_alike(folder, expected):
    """Every pass of every layer and view, to 60 dB of its own range."""
    assert names(folder) == names(expected)
    for path in expected.glob("*.exr"):
        ours, theirs = read_passes(folder / path.name), read_passes(path)
        assert {key: set(ours[key]) for key in ours} == {key: set(theirs[key]) for key in theirs}
        for key, passes in theirs.items():
            for name, pixels in passes.items():
                error = np.sqrt(np.mean(np.square(ours[key][name] - pixels, dtype=float)))
                assert error <= 1e-3 * np.abs(pixels).max(), (path.name, key, name)
