"""Time the add-on's overhead on top of the denoising. Run it with a Python that has `bpy`."""

import argparse
import os
import subprocess
import sys
import time
from importlib import import_module
from statistics import median
from typing import Any

from .blender_host import ADDON, installed, seconds

ENABLE = f"""
import time, addon_utils
start = time.perf_counter()
addon_utils.enable({ADDON!r}, default_set=True)
print(time.perf_counter() - start)
addon_utils.disable({ADDON!r})
"""


def enabling_time() -> float:
    """Time enabling the add-on in new processes. The first run only fills the bytecode cache."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = os.environ["BLENDER_USER_RESOURCES"]
    command = [sys.executable, "-c", "import bpy" + ENABLE]
    runs = [subprocess.run(command, capture_output=True, check=True, timeout=120) for _ in range(4)]
    return median(float(run.stdout.split()[-1]) for run in runs[1:])


def time_the_core() -> list[float]:
    """Return a list that collects the time of each back end job. All other time is overhead."""
    runner, times = import_module(f"{ADDON}.denoise_core.filter.runner").Runner, []
    attempt = runner.attempt

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = attempt(*arguments)
        times.append(time.perf_counter() - start)
        return result

    runner.attempt = timed
    return times


def measure(arguments: argparse.Namespace) -> list[str]:
    bpy = import_module("bpy")
    scene, render = bpy.context.scene, bpy.ops.render.render
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_x, scene.render.resolution_y = arguments.size
    stock = min(seconds(render) for _ in range(3))

    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.quality, scene.quell.prefilter = arguments.quality, arguments.prefilter
    scene.quell.enabled, core = True, time_the_core()
    scene.render.resolution_percentage = 5
    render()  # Loads the modules and the weights.
    bpy.ops.quell.denoise_render()
    scene.render.resolution_percentage = 100

    lines = [f"Blender {bpy.app.version_string}; the render alone takes {stock:.2f} s"]
    for name, work, base in (
        ("Every render", render, stock),
        ("The button", bpy.ops.quell.denoise_render, 0),
    ):
        core.clear()
        added = seconds(work) - base - sum(core)
        lines.append(f"{name}: core {sum(core):.2f} s, adds {added:.2f} s, {added / sum(core):.1%}")
    bpy.ops.preferences.addon_disable(module=ADDON)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--quality", default="high")
    parser.add_argument("--prefilter", default="accurate")
    arguments = parser.parse_args()
    with installed():
        lines = [*measure(arguments), f"Enabling: {enabling_time() * 1000:.0f} ms"]
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
