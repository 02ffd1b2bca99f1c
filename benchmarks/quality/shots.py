"""The animated shots. Each function builds one in Blender and returns the scene."""

from typing import Any

from . import scenes
from .kit import aim, animate, fly, matte, metal, shape


def walk() -> Any:
    """The camera crosses the room while a ball rolls and the bust turns."""
    scene = _lasting(scenes.interior(), 7)
    start, end = ((1.5, -2.6, 1.4), (-0.7, 2, 1)), ((0.8, -2.3, 1.3), (-0.3, 2, 1))
    fly(scene.camera, {1: start, 7: end})
    animate(scene.objects["Ball"], "location", {1: (0.9, 0.6, 0.28), 7: (0.2, 0.4, 0.28)})
    animate(scene.objects["Ball"], "rotation_euler", {1: (0, 0, 0), 7: (0, -2.5, 0)})
    animate(scene.objects["Bust"], "rotation_euler", {1: (0, 0, 0.1), 7: (0, 0, 0.9)})
    return scene


def orbit() -> Any:
    """The camera circles glass while a mirror ball passes."""
    scene = _lasting(scenes.glassware(), 6)
    fly(
        scene.camera,
        {1: ((-0.4, -5.2, 2), (-0.2, 0, 0.55)), 6: ((0.6, -5.1, 2.2), (0.25, 0, 0.55))},
    )
    ball = shape("uv_sphere", (0, 0, 0), 0.3, metal((0.9, 0.9, 0.9), 0.02))
    animate(ball, "location", {1: (-0.2, -1.8, 0.3), 6: (0.55, -1.7, 0.3)})
    return scene


def locked() -> Any:
    """Nothing moves but the seed."""
    return _lasting(scenes.interior(), 8)


def events() -> Any:
    """A shadow sweeps the room, the lamp goes out at frame 4, and frame 7 follows a cut."""
    scene = _lasting(scenes.interior(), 9)
    shutter = shape("cube", (0, 0, 0), (0.02, 0.25, 2), matte(scenes.CREAM))
    animate(shutter, "location", {1: (-3.6, -0.9, 2), 9: (-3.6, 1.3, 2)})
    animate(scene.objects["lamp"].data, "energy", {3: 55, 4: 0})
    before, after = ((1.3, -2.6, 1.7), (-0.4, 2, 0.6)), ((-1.6, -1.6, 1.5), (0.4, 2, 0.7))
    fly(scene.camera, {6: before, 7: after})
    return scene


def toys_moving() -> Any:
    """The camera pans while the head turns and the mirror ball rolls."""
    scene = _lasting(scenes.toys(), 5)
    fly(
        scene.camera, {1: ((1.4, -5.5, 1.8), (0, 0.5, 0.7)), 5: ((0.6, -5.2, 1.9), (0.3, 0.5, 0.7))}
    )
    animate(scene.objects["Head"], "rotation_euler", {1: (0, 0, 0), 5: (0, 0, 0.6)})
    animate(scene.objects["Mirror"], "location", {1: (0.5, -0.3, 0.55), 5: (1.2, -0.5, 0.55)})
    return scene


def toys_dusk() -> Any:
    """In noisy light from the walls, the camera backs away while the box slides and turns."""
    scene = _lasting(scenes.toys(), 6)
    aim(scene.objects["key"], (-2.2, -2, 1), (-3.5, -1, 1.2))
    aim(scene.objects["corner"], (1, 2.7, 2.1), (0, 0, 0))
    scene.objects["Mirror"].hide_render = True
    start, end = ((0.2, -3.2, 1.3), (0.5, 1, 0.6)), ((0.4, -3.7, 1.5), (0.2, 1, 0.7))
    fly(scene.camera, {1: start, 6: end})
    animate(scene.objects["Box"], "location", {1: (1.5, 0.8, 0.5), 6: (1, 0.6, 0.5)})
    animate(scene.objects["Box"], "rotation_euler", {1: (0, 0, 0.2), 6: (0, 0, 0.6)})
    return scene


def toys_events() -> Any:
    """The key light travels, so that all shadows move, and the corner light dims at frame 4."""
    scene = _lasting(scenes.toys(), 5)
    scene.objects["key"].data.size = 0.4
    animate(scene.objects["key"], "location", {1: (3.6, -2.5, 3.5), 5: (2.2, -3.5, 3.5)})
    animate(scene.objects["corner"].data, "energy", {3: 50, 4: 30})
    return scene


def toys_locked() -> Any:
    """Nothing moves but the seed."""
    return _lasting(scenes.toys(), 6)


def _lasting(scene: Any, frames: int) -> Any:
    scene.frame_end = frames
    return scene


REPORTED = (walk, orbit, locked, events)
TUNING = (toys_moving, toys_dusk, toys_events, toys_locked)
"""Settings are chosen on these, and never on the reported ones."""

SAME_AS_STILL = {locked: scenes.interior, toys_locked: scenes.toys}
"""Shots in which nothing changes have a still's reference for every frame."""
