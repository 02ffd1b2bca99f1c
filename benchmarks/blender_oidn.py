"""Time Every Render with the `oidn` back end against Cycles' own denoiser, both on the CPU.

Run it with a Python that has `bpy`: `python -m benchmarks.blender_oidn`.
"""

import argparse
import os
from contextlib import ExitStack
from importlib import import_module
from statistics import median

from .blender_host import ADDON, installed, seconds, timed


def measure(arguments: argparse.Namespace, undo: ExitStack) -> str:
    bpy = import_module("bpy")
    scene, render = bpy.context.scene, bpy.ops.render.render
    scene.render.engine, scene.cycles.samples = "CYCLES", 1
    scene.render.resolution_x, scene.render.resolution_y = arguments.size
    bpy.ops.preferences.addon_enable(module=ADDON)
    devices = import_module(f"{ADDON}.denoise_core.backends.selection.devices").list_devices()
    os.environ.update(QUELL_BACKEND="oidn", QUELL_DEVICE=str(len(devices) - 1))
    scene.quell.quality, scene.cycles.denoising_quality = (
        arguments.quality,
        arguments.quality.upper(),
    )
    scene.quell.enabled, scene.render.resolution_percentage = True, 5
    render()  # Runs the self-test, and loads the modules and the weights.
    scene.render.resolution_percentage = 100
    in_library = undo.enter_context(
        timed(import_module(f"{ADDON}.denoise_core.backends.oidn.api").Filter, "execute")
    )
    # Freeing the network's tensors is slow only on the CPU, so it does not count as overhead.
    releasing = undo.enter_context(
        timed(import_module(f"{ADDON}.denoise_core.backends.oidn.backend").Oidn, "release")
    )
    in_cycles = undo.enter_context(timed(import_module("cycles.engine"), "render"))

    setups = {"plain": (False, False), "cycles": (True, False), "quell": (False, True)}
    times: dict[str, list[float]] = {name: [] for name in (*setups, "outside")}
    for _ in range(arguments.repeats):
        in_library.clear()
        for name, (scene.cycles.use_denoising, scene.quell.enabled) in setups.items():
            times[name].append(seconds(render))
        times["outside"].append(
            times["quell"][-1] - sum(in_library) - releasing[-1] - in_cycles[-1]
        )
    bpy.ops.preferences.addon_disable(module=ADDON)
    plain, cycles, quell, outside = map(median, times.values())
    return (
        f"Blender {bpy.app.version_string}, {arguments.quality}. Beyond {plain:.2f} s of tracing, "
        f"Cycles' denoiser takes {cycles - plain:.2f} s and Quell {quell - plain:.2f} s: "
        f"{(quell - plain) / (cycles - plain):.2f}x. {outside:.2f} s of that render is "
        "outside both Cycles and the library."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--quality", default="high", choices=("high", "balanced", "fast"))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with installed(), ExitStack() as undo:
        print(measure(arguments, undo))


if __name__ == "__main__":
    main()
