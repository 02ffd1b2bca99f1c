"""Temporal training shots: random scenes with flickering light, glass and glints, and interiors."""

from typing import Any

import bpy
import numpy as np
from numpy.random import Generator

from benchmarks.quality import kit

from ..corrector.scenes import add_glitter, in_view, interior
from ..scenes import FRAMES, drift, log_uniform, mottle, random_color, random_shot, triple
from . import SIDE


def generated(random: Generator) -> Any:
    scene = random_shot(random)
    for add, share in {_candle: 0.2, _screen: 0.08, _glass: 0.2, add_glitter: 0.1}.items():
        if random.random() < share:
            add(scene, random)
    return scene


def through_an_interior(random: Generator) -> Any:
    """Build a crop of an artist's interior, with a camera that moves up to eight pixels a frame."""
    scene = next(interior(random))
    scene.render.use_motion_blur, scene.render.resolution_percentage = random.random() < 0.8, 100
    scene.cycles.use_adaptive_sampling, optics = False, scene.camera.data
    view = optics.sensor_width / optics.lens
    pace = view * log_uniform(random, 0.005, 0.07)
    drift(scene.camera, "location", random, pace * optics.dof.focus_distance)
    return scene


def past_fine_detail(random: Generator) -> Any:
    """Build a poster with little noise and pixel-sized detail, which reprojection would soften."""
    scene = kit.new_scene(triple(random_color(random)), bounces=4)
    scene.frame_end, scene.render.use_motion_blur = FRAMES, random.random() < 0.3
    camera, pixel = kit.camera((0, -5, 0), (0, 0, 0), 50), 5 * 36 / 50 / SIDE
    color, size = triple(random_color(random)), pixel * log_uniform(random, 1.2, 5)
    surface = kit.matte(color) if random.random() < 0.6 else kit.material("Emission", color)
    tree = surface.node_tree
    if random.random() < 0.5:
        kit.patterned(surface, "Checker", triple(random_color(random)), 4 / size)
    else:
        tree.links.new(mottle(tree, random, 4 / size), tree.nodes["Shader"].inputs[0])
    poster = kit.shape("plane", (0, 0, 0), 2, surface)
    poster.rotation_euler = random.normal((np.pi / 2, 0, 0), (0.3, 1, 0.3))
    if random.random() < 0.4:  # A glass pane. The Vector pass shows its motion, not the poster's.
        kit.shape("cube", (0, -random.uniform(0.3, 2), 0), (2, 0.02, 2), kit.glass(kit.WHITE))
    if random.random() < 0.5:  # A highlight, which slides over its surface.
        at = triple(random.uniform((-1, -2, -1), (1, -1, 1)))
        kit.shape("uv_sphere", at, 0.4, kit.metal(color, log_uniform(random, 0.03, 0.3)))
        kit.light("POINT", (2, -4, 4), log_uniform(random, 300, 1e4), kit.WHITE, "key")
    drift(camera, "location", random, pixel * log_uniform(random, 0.3, 4))
    return scene


def _candle(scene: Any, random: Generator) -> None:
    """Add a small flickering lamp just in front of a visible surface."""
    eye, depsgraph = scene.camera.matrix_world.translation, bpy.context.evaluated_depsgraph_get()
    is_hit, point, normal, *_ = scene.ray_cast(
        depsgraph, eye, np.subtract(in_view(scene, random)[0], eye)
    )
    if is_hit:
        height = log_uniform(random, 0.1, 0.8)
        power, color = height**2 * log_uniform(random, 3, 60), triple(np.sqrt(random_color(random)))
        lamp = kit.light("POINT", triple(point + height * normal), power, color, "candle").data
        lamp.shadow_soft_size = height / 8
        kit.animate(lamp, "energy", _flickering(power, random))


def _screen(scene: Any, random: Generator) -> None:
    at, pixel = in_view(scene, random)
    glow = kit.material("Emission", triple(random_color(random)))
    screen = kit.shape("plane", at, pixel * random.uniform(3, 12), glow)
    screen.rotation_euler = random.uniform(0, 6, 3)
    strength = glow.node_tree.nodes["Shader"].inputs["Strength"]
    kit.animate(strength, "default_value", _flickering(log_uniform(random, 1, 20), random))


def _glass(scene: Any, random: Generator) -> None:
    """Add a glass object, whose albedo and normal passes are as noisy as its colour."""
    at, pixel = in_view(scene, random)
    surface = kit.glass(kit.WHITE, random.choice([0, 0, 0.1, 0.3]))
    kind = str(random.choice(["monkey", "uv_sphere", "torus"]))
    kit.shape(kind, at, pixel * random.uniform(8, 18), surface, random.uniform(0, 6))
    scene.cycles.max_bounces = 6


def _flickering(level: float, random: Generator) -> dict[int, float]:
    swing = log_uniform(random, 0.05, 0.4)
    return {frame: level * np.exp(random.normal(0, swing)) for frame in range(FRAMES + 2)}
