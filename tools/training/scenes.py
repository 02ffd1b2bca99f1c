"""Random shots for Cycles: primitives, hair, sparks and lamps, any of which may move."""

from typing import Any

import bpy
import numpy as np
from numpy.random import Generator

from benchmarks.quality import kit
from benchmarks.quality.kit import Triple

from .temporal import SIDE

FRAMES = 6
_SHAPES = ("cube", "uv_sphere", "monkey", "torus", "cone", "cylinder")
# Keyframes lie outside the shot, so that its first and last frames get full motion blur.
_BEFORE, _AFTER = -1, FRAMES + 2


def random_shot(random: Generator) -> Any:
    is_room = random.random() < 0.45
    scene = kit.new_scene(triple(random_color(random) * log_uniform(random, 0.02, 1)), bounces=3)
    scene.frame_end = FRAMES
    scene.render.use_motion_blur = random.random() < 0.65
    scene.render.motion_blur_shutter = random.choice([0.25, 0.5, 0.5, 1])
    scene.cycles.rolling_shutter_type = "TOP" if random.random() < 0.1 else "NONE"
    if is_room:
        kit.shape("cube", (0, 0, 2.5), (7, 7, 2.6), random_surface(random, opaque=True, scale=8))
    else:
        _clouds(scene.world, random)
    kit.shape("plane", (0, 0, 0), 7, random_surface(random, opaque=True, scale=10))
    is_locked = random.random() < 0.35
    liveliness = random.choice([0, 0, 0.15, 0.3, 0.7] if is_locked else [0, 0.3, 0.7])
    for _ in range(random.integers(3, 11)):
        thing = _thing(random)
        if random.random() < liveliness:
            drift(thing, "location", random, log_uniform(random, 0.01, 0.3))
            drift(thing, "rotation_euler", random, log_uniform(random, 0.005, 0.2))
    for index in range(random.integers(1, 4)):
        _lamp(random, f"lamp{index}", liveliness)
    camera = _camera(random, is_locked)
    if random.random() < 0.35:
        for _ in range(random.integers(1, 4)):
            add_specks(random, camera, fly=random.random() < 0.8)
    return scene


def _thing(random: Generator) -> Any:
    at = triple(random.uniform((-2, -2, 0.2), (2, 2, 1.5)))
    size, kind = log_uniform(random, 0.2, 1), random.random()
    if kind < 0.12:
        outwards = random.normal(size=(500, 1, 3))
        outwards /= np.linalg.norm(outwards, axis=2, keepdims=True)
        bends = random.normal(0, 0.05, (500, 4, 3)).cumsum(axis=1)
        strands = size * (outwards * np.linspace(0.3, 1, 4)[:, None] + bends)
        made = kit.hair(
            strands, log_uniform(random, 0.003, 0.015), random_surface(random, opaque=True)
        )
    elif kind < 0.22:
        leaves = size * (random.normal(0, 0.6, (250, 1, 3)) + random.normal(0, 0.1, (250, 3, 3)))
        made = kit.scatter(leaves, random_surface(random, opaque=True))
    else:
        sides = triple(size * random.uniform(0.5, 1.3, 3))
        made = kit.shape(str(random.choice(_SHAPES)), at, sides, random_surface(random))
    made.location, made.rotation_euler = at, random.uniform(0, 6, 3)
    return made


def random_surface(random: Generator, *, opaque: bool = False, scale: float = 1) -> Any:
    color, roughness = triple(random_color(random)), log_uniform(random, 0.02, 0.6)
    kind = random.uniform(0, 0.8 if opaque else 1)
    if kind < 0.3:
        made = kit.matte(color)
    elif kind < 0.62:
        made = kit.paint(color, roughness)
    elif kind < 0.8:
        made = kit.metal(color, roughness)
    elif kind < 0.94:
        return kit.glass(triple(np.sqrt(color)), roughness * random.integers(2))
    else:
        return kit.material("Emission", color, Strength=log_uniform(random, 0.5, 20))
    pattern, scale = random.random(), scale * log_uniform(random, 1, 12)
    nodes, links = made.node_tree.nodes, made.node_tree.links
    if pattern < 0.35:
        kit.patterned(
            made, random.choice(["Checker", "Brick"]), triple(random_color(random)), scale
        )
    elif pattern < 0.7:
        links.new(mottle(made.node_tree, random, scale), nodes["Shader"].inputs[0])
    if random.random() < 0.2:
        bump = nodes.new("ShaderNodeBump")
        bump.inputs["Distance"].default_value = log_uniform(random, 0.01, 0.1)
        links.new(mottle(made.node_tree, random, scale), bump.inputs["Height"])
        links.new(bump.outputs[0], nodes["Shader"].inputs["Normal"])
    return made


def mottle(tree: Any, random: Generator, scale: float) -> Any:
    """Add a two-colour noise texture to a node tree, and return its output socket."""
    noise, ramp = tree.nodes.new("ShaderNodeTexNoise"), tree.nodes.new("ShaderNodeValToRGB")
    noise.inputs["Scale"].default_value = scale
    noise.inputs["Detail"].default_value = random.uniform(0, 3)
    softness = log_uniform(random, 0.02, 0.3)
    for stop, side in zip(ramp.color_ramp.elements, (-1, 1), strict=True):
        stop.position, stop.color = 0.5 + side * softness, (*random_color(random), 1)
    tree.links.new(noise.outputs[0], ramp.inputs[0])
    return ramp.outputs[0]


def _clouds(world: Any, random: Generator) -> None:
    if random.random() < 0.6:
        background = world.node_tree.nodes["Background"]
        background.inputs["Strength"].default_value = log_uniform(random, 0.05, 1.5)
        world.cycles.sampling_method = "NONE"
        clouds = mottle(world.node_tree, random, log_uniform(random, 3, 30))
        world.node_tree.links.new(clouds, background.inputs["Color"])


def _lamp(random: Generator, name: str, liveliness: float) -> None:
    kind = str(random.choice(["POINT", "AREA", "AREA", "SPOT"]))
    at = triple(random.uniform((-4, -4, 1), (4, 4, 4.5)))
    # Some lamps point at a wall, since indirect light is the noisiest.
    target = triple(random.normal(0, random.choice([1, 6]), 3))
    power = log_uniform(random, 30, 500) * (1 if kind == "AREA" else 3)
    lamp = kit.light(kind, at, power, triple(np.sqrt(random_color(random))), name, target)
    setattr(
        lamp.data, "size" if kind == "AREA" else "shadow_soft_size", log_uniform(random, 0.05, 2)
    )
    if random.random() < 1.3 * liveliness:
        drift(lamp, "location", random, log_uniform(random, 0.02, 0.4))
    if random.random() < liveliness / 2:
        start, length = int(random.integers(1, FRAMES)), int(random.choice([1, 1, 4]))
        later = power * random.choice([0, 0, 0.5, 0.8, 1.3, 3])
        kit.animate(lamp.data, "energy", {start: power, start + length: later})


def _camera(random: Generator, is_locked: bool) -> Any:
    angle, distance = random.uniform(0, 2 * np.pi), random.uniform(3.5, 6)
    at = (distance * np.cos(angle), distance * np.sin(angle), random.uniform(0.5, 3))
    # The frames are small, so a long lens shows what a crop of a real frame would.
    lens = log_uniform(random, 35, 170)
    f_stop = log_uniform(random, 0.1, 1) * (lens / 60) ** 2 if random.random() < 0.3 else None
    target = triple(random.uniform((-1, -1, 0.3), (1, 1, 1.2)))
    camera, view = kit.camera(at, target, lens, f_stop), 36 / lens
    moves = "" if is_locked else random.choice(["track", "pan", "track pan"])
    if "track" in moves:
        drift(camera, "location", random, distance * view * log_uniform(random, 0.002, 0.06))
    if "pan" in moves:
        drift(camera, "rotation_euler", random, view * log_uniform(random, 0.002, 0.08))
    bpy.context.view_layer.update()  # type: ignore[union-attr]
    return camera


def add_specks(
    random: Generator, camera: Any, *, fly: bool, sizes: tuple[float, float] = (0.3, 1.5)
) -> None:
    """Add sparks, snow or flies: specks about a pixel wide, too small for optical flow."""
    distance = random.uniform(1.5, 3)
    pixel, count = distance * 36 / camera.data.lens / SIDE, int(log_uniform(random, 3, 40))
    centres = random.uniform(-0.6 * SIDE, 0.6 * SIDE, (count, 1, 3)) * (1, 1, 0.1)
    corners = centres + random.normal(0, log_uniform(random, *sizes), (count, 3, 3))
    seen = np.array(camera.matrix_world)
    corners = (pixel * corners - (0, 0, distance)) @ seen[:3, :3].T + seen[:3, 3]
    glow = kit.material(
        "Emission", triple(random_color(random)), Strength=log_uniform(random, 1, 100)
    )
    specks = kit.scatter(
        corners, glow if random.random() < 0.7 else random_surface(random, opaque=True)
    )
    if fly:
        drift(specks, "location", random, pixel * log_uniform(random, 1, 8))


def drift(thing: Any, attribute: str, random: Generator, pace: float) -> None:
    """Animate a vector attribute along a bent path, by about `pace` per frame."""
    middle, step = np.array(getattr(thing, attribute)), random.normal(0, pace, 3) * (1, 1, 0.5)
    bend, half = random.normal(0, pace / 3, 3), FRAMES // 2
    path = {
        frame: middle + step * (frame - half) + bend * abs(frame - half)
        for frame in (_BEFORE, half, _AFTER)
    }
    kit.animate(thing, attribute, path)


def random_color(random: Generator) -> Any:
    grey = random.uniform(0.1, 0.9)
    return grey + random.random() * (random.uniform(0.02, 0.95, 3) - grey)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def triple(values: Any) -> Triple:
    return float(values[0]), float(values[1]), float(values[2])
