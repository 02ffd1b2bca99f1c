"""A frame's set-up with Every Render, as a share of the ordinary render's.

The scene has 90,000 instances and a keyed object, and next to no rays.
"""

from importlib import import_module
from statistics import median
from typing import Any

import numpy as np

from .blender_host import ADDON, installed, seconds

SIDE = 300


def crowded_scene() -> Any:
    from .quality import kit

    scene, grey = kit.new_scene(kit.WHITE), kit.matte(kit.WHITE)
    places = np.indices((SIDE, SIDE, 1)).reshape(3, -1, 1).transpose(1, 2, 0) / 10
    points = kit.scatter(places + np.eye(3) / 100, grey)
    points.instance_type = "FACES"
    kit.shape("cube", (0, 0, 0), 0.03, grey).parent = points
    kit.animate(kit.shape("monkey", (0, 0, 1), 1, grey), "location", {0: (0, 0, 1), 2: (1, 0, 1)})
    kit.camera((-4, -4, 3), (4, 4, 0))
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 32, 24, 16
    scene.cycles.use_denoising = False
    return scene


def main() -> None:
    bpy, scene = import_module("bpy"), crowded_scene()
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.quality, lines = "fast", []
    for has_blur in (False, True):
        scene.render.use_motion_blur, times = has_blur, []
        for is_ours in (False, True) * 4:
            scene.quell.enabled = is_ours
            times.append(seconds(bpy.ops.render.render))
        plain, ours = median(times[2::2]), median(times[3::2])
        lines.append(f"Motion blur {has_blur}: {ours:.2f} s for {plain:.2f}, {ours / plain:.2f}x")
    bpy.ops.preferences.addon_disable(module=ADDON)
    print(f"Blender {bpy.app.version_string}", *lines, sep="\n")


if __name__ == "__main__":
    with installed():
        main()
