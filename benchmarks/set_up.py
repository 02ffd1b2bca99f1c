"""Time a frame's set-up with Every Render, relative to an ordinary render.

The scene has 90,000 instances, one animated object and very few rays. The scene state check of the
farm stages is timed on it too, and on any .blend files that are given as arguments.
"""

import sys
from functools import partial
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


def with_every_render(bpy: Any, scene: Any) -> str:
    times = []
    for is_ours in (False, True) * 4:
        scene.quell.enabled = is_ours
        times.append(seconds(bpy.ops.render.render))
    plain, ours = median(times[2::2]), median(times[3::2])
    return f"{ours:.2f} s for {plain:.2f}, {ours / plain:.2f}x"


def state_check(bpy: Any, scene: Any) -> str:
    """Time the scene state check with cold caches, as a farm task runs it."""
    walk = import_module(f"{ADDON}.operators.state.walk")
    scene.quell.enabled = scene.cycles.use_denoising = scene.render.use_motion_blur = False
    scene.render.resolution_x, scene.render.resolution_y, scene.cycles.samples = 32, 24, 1
    times = []
    for _ in range(5):
        walk.layout_of.cache_clear()
        times.append([seconds(partial(walk.digests_of, scene)), seconds(bpy.ops.render.render)])
    check, plain = np.median(times, axis=0)
    return f"{check:.3f} s beside {plain:.2f}, {check / plain:.2f}x"


def main() -> None:
    from .quality import kit

    bpy, scene = import_module("bpy"), crowded_scene()
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.quality, lines = "fast", [f"Blender {bpy.app.version_string}"]
    lines.append(f"No blur: {with_every_render(bpy, scene)}")
    scene.render.use_motion_blur = True
    lines.append(f"Blur: {with_every_render(bpy, scene)}")
    kit.animate(scene.camera, "location", {0: (-4, -4, 3), 2: (-4, -3, 3)})
    lines.append(f"Blur, and the camera travels: {with_every_render(bpy, scene)}")
    kit.animate(scene.camera.data, "lens", {0: 40, 2: 50})
    lines.append(f"Blur, and it zooms too: {with_every_render(bpy, scene)}")
    lines.append(f"The state of the scene: {state_check(bpy, scene)}")
    for path in sys.argv[1:]:
        bpy.ops.wm.open_mainfile(filepath=path)
        lines.append(f"The state of {path}: {state_check(bpy, bpy.context.scene)}")
    bpy.ops.preferences.addon_disable(module=ADDON)
    print(*lines, sep="\n")


if __name__ == "__main__":
    with installed():
        main()
