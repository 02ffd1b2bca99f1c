"""What `temporal=2` adds to tracing a frame at 64 samples: `python -m benchmarks.temporal_tracing`.

It needs `bpy`.
"""

import tempfile
from collections.abc import Callable
from importlib import import_module
from statistics import mean
from typing import Any

from .blender_host import ADDON, installed, timed

SIZE, SAMPLES, FRAMES = (256, 160), 64, 6


def seconds_a_frame(build: Callable[[], Any], radius: int, folder: str) -> float:
    """Return the mean time to trace a frame, including the time spent visiting later frames."""
    bpy, scene = import_module("bpy"), build()
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.cycles.samples, scene.render.filepath = SAMPLES, f"{folder}/"
    # Handles are traced too, so shorten the range to trace the same frames at every radius.
    scene.frame_start, scene.frame_end = 1 + radius, FRAMES - radius
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.enabled, scene.quell.subpixels, scene.quell.temporal = True, 1, radius
    tracer = import_module(f"{ADDON}.operators.cycles.tracer").Tracer
    with timed(tracer, "trace") as traces, timed(tracer, "visit") as visits:
        bpy.ops.render.render(animation=True)
    bpy.ops.preferences.addon_disable(module=ADDON)
    assert len(traces) == FRAMES
    return mean(traces) + sum(visits) / len(traces)


def main() -> None:
    shots, lines = import_module(".animation.shots", __package__), []
    with tempfile.TemporaryDirectory() as folder:
        for build in shots.walk, shots.misty_fur:
            alone, blended, blended_again, alone_again = (
                seconds_a_frame(build, radius, folder) for radius in (0, 2, 2, 0)
            )
            ratio = (blended + blended_again) / (alone + alone_again)
            lines.append(f"{build.__name__}: {alone:.2f} s a frame, {ratio:.2f}x with temporal=2")
    print(*lines, sep="\n")


if __name__ == "__main__":
    with installed():
        main()
