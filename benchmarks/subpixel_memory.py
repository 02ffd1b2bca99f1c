"""Blender's peak memory for a 4K frame with ten light groups and Quell's defaults.

Run it with a Python that has `bpy`, on Linux: `python -m benchmarks.subpixel_memory`.
"""

import argparse
import resource
from importlib import import_module

from .blender_host import ADDON, installed, seconds


def measure(quality: str) -> str:
    from .quality import kit

    bpy, scene = import_module("bpy"), kit.new_scene((0, 0, 0), bounces=0)
    kit.shape("plane", (0, 0, 0), 9, kit.matte(kit.WHITE))
    for index in range(10):
        kit.light("POINT", (index - 4.5, 0, 1), 20, kit.WHITE, f"light{index}")
    kit.camera((0, -6, 6), (0, 0, 0))
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 3840, 2160, 8
    scene.quell.every_render, scene.quell.quality = True, quality
    time = seconds(bpy.ops.render.render)
    bpy.ops.preferences.addon_disable(module=ADDON)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"Blender {bpy.app.version_string}, {quality}: {peak / 1e9:.2f} GB, in {time:.0f} s."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", default="high", choices=("high", "balanced", "fast"))
    arguments = parser.parse_args()
    with installed():
        print(measure(arguments.quality))


if __name__ == "__main__":
    main()
