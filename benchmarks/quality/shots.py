"""The animated shots. Each function builds one in Blender and returns the scene.

Nothing is tuned on these: the temporal networks learn from the shots in `tools/training`.
"""

from typing import Any

from . import scenes
from .kit import animate, fly, material, matte, metal, shape


def walk() -> Any:
    """The camera crosses the room while a ball rolls and the bust turns."""
    scene = scenes.interior()
    start, end = ((1.6, -2.65, 1.4), (-0.8, 2, 1)), ((0.1, -2, 1.2), (0.1, 2, 1))
    fly(scene.camera, {0: start, 13: end})
    animate(scene.objects["Ball"], "location", {0: (1, 0.6, 0.28), 13: (-0.5, 0.2, 0.28)})
    animate(scene.objects["Ball"], "rotation_euler", {0: (0, 0, 0), 13: (0, -5.4, 0)})
    animate(scene.objects["Bust"], "rotation_euler", {0: (0, 0, 0), 13: (0, 0, 1.7)})
    return scene


def orbit() -> Any:
    """The camera circles glass, partly out of focus, while a mirror ball passes."""
    scene = scenes.glassware()
    start, end = ((-0.4, -5.2, 2), (-0.2, 0, 0.55)), ((0.6, -5.1, 2.2), (0.25, 0, 0.55))
    fly(scene.camera, {1: start, 6: end})
    ball = shape("uv_sphere", (0, 0, 0), 0.3, metal((0.9, 0.9, 0.9), 0.02))
    animate(ball, "location", {1: (-0.2, -1.8, 0.3), 6: (0.55, -1.7, 0.3)})
    return scene


def locked() -> Any:
    """Nothing moves but the seed."""
    return scenes.interior()


def moving_light() -> Any:
    """The key light travels, and all shadows and highlights with it."""
    scene = scenes.toys()
    scene.objects["key"].data.size = 0.4
    animate(scene.objects["key"], "location", {1: (3.6, -2.5, 3.5), 6: (1.85, -3.75, 3.5)})
    return scene


def events() -> Any:
    """A shadow sweeps the room, the lamp goes out at frame 4, and frame 5 follows a cut."""
    scene = scenes.interior()
    shutter = shape("cube", (0, 0, 0), (0.02, 0.25, 2), matte(scenes.CREAM))
    animate(shutter, "location", {1: (-3.6, -0.9, 2), 9: (-3.6, 1.3, 2)})
    animate(scene.objects["lamp"].data, "energy", {3: 55, 4: 0})
    before, after = ((1.3, -2.6, 1.7), (-0.4, 2, 0.6)), ((-1.6, -1.6, 1.5), (0.4, 2, 0.7))
    fly(scene.camera, {4: before, 5: after})
    return scene


def blurred_walk() -> Any:
    scene = walk()
    scene.render.use_motion_blur = True
    return scene


def fur() -> Any:
    """The camera drifts past hair and mist, with depth of field and a rolling shutter."""
    scene = scenes.creature()
    scene.cycles.rolling_shutter_type = "TOP"
    target = (0.1, 0, 0.95)
    fly(scene.camera, {0: ((-0.1, -4.6, 1.5), target), 7: ((0.6, -4.4, 1.6), target)})
    ball = next(each for each in scene.objects if each.animation_data and each.type == "MESH")
    ball.animation_data_clear()
    animate(ball, "location", {0: (1, 0, 0.4), 7: (1.8, 0, 1.6)})
    return scene


def fast_pan() -> Any:
    """The camera sweeps over a bush and a cloudy sky, which has no vectors."""
    scene = scenes.foliage()
    scene.render.film_transparent, scene.render.use_motion_blur = False, True
    tree = scene.world.node_tree
    clouds = tree.nodes.new("ShaderNodeTexNoise")
    clouds.inputs["Scale"].default_value = 12
    tree.links.new(clouds.outputs["Color"], tree.nodes["Background"].inputs["Color"])
    shape("plane", (0, 0, -0.1), 9, material("BsdfDiffuse", scenes.CREAM))
    at = (0, -5, 1.2)
    fly(scene.camera, {0: (at, (-0.9, -0.5, 1.05)), 7: (at, (0.9, -0.5, 1.05))})
    return scene


SHARP = (walk, orbit, locked, moving_light, events)
BLURRED = (blurred_walk, fur, fast_pan)
