"""The stills. Each function builds one in Blender and returns the scene."""

from typing import Any

import numpy as np

from .kit import (
    WHITE,
    animate,
    camera,
    glass,
    hair,
    light,
    material,
    matte,
    metal,
    new_scene,
    paint,
    patterned,
    scatter,
    shape,
)

WARM, COOL, GOLD = (1.0, 0.72, 0.45), (0.55, 0.72, 1.0), (0.95, 0.68, 0.3)
RED, TEAL, CREAM = (0.7, 0.1, 0.06), (0.05, 0.38, 0.42), (0.8, 0.74, 0.62)


def interior() -> Any:
    """A room lit through a window and by a lamp. The sky is in no light group."""
    scene = new_scene((1.6, 2.0, 2.8))
    wall, wood = matte(CREAM), paint((0.33, 0.15, 0.06), 0.4)
    boards = patterned(paint((0.5, 0.28, 0.12), 0.35), "Brick", (0.3, 0.15, 0.06), 5)
    shape("plane", (0, 0, 0), 3, boards)
    shape("plane", (0, 0, 2.7), 3, wall)
    shape("cube", (0, 3, 1.35), (3, 0.05, 1.35), matte((0.25, 0.45, 0.45)))
    shape("cube", (0, -3, 1.35), (3, 0.05, 1.35), wall)
    shape("cube", (3, 0, 1.35), (0.05, 3, 1.35), wall)
    for z, height in [(0.35, 0.35), (2.55, 0.15), (1.6, 0.025)]:
        shape("cube", (-3, 0, z), (0.06, 3, height), wall)
    for y, width in [(-2.0, 1.0), (0.1, 0.03), (1.2, 0.03), (2.65, 0.35)]:
        shape("cube", (-3, y, 1.35), (0.05, width, 1.35), wall)
    shape("cylinder", (-0.6, 1.2, 0.72), (0.75, 0.75, 0.025), wood)
    shape("cone", (-0.6, 1.2, 0.36), (0.3, 0.3, 0.36), wood)
    shape("monkey", (-0.75, 1.2, 0.99), 0.26, metal(GOLD, 0.3), 0.5).name = "Bust"
    shape("uv_sphere", (-0.2, 0.9, 0.85), 0.11, paint(RED))
    stripes = patterned(paint(CREAM), "Checker", RED, 6)
    shape("uv_sphere", (0.7, 0.6, 0.28), 0.28, stripes).name = "Ball"
    random = np.random.default_rng(1)
    for z in (0.6, 1.2, 1.8):
        shape("cube", (1.2, 2.8, z), (0.9, 0.16, 0.02), wood)
        for x in np.arange(0.4, random.uniform(1.4, 2), 0.13):
            height, cover = (
                random.uniform(0.12, 0.2),
                matte(tuple(random.uniform(0.2, 0.9, 3) ** 2)),
            )
            shape("cube", (x, 2.82, z + height), (0.05, 0.11, height), cover)
    light("SUN", (-5, -1.5, 3), 7, (1, 0.88, 0.7), "sun").data.angle = 0.04
    light("POINT", (1.9, 1.6, 2.1), 55, WARM, "lamp")
    camera((1.3, -2.6, 1.4), (-0.4, 2, 1), 26)
    return scene


def glassware() -> Any:
    """Clear, tinted and frosted glass on a chequered table, with depth of field."""
    scene = new_scene((0.25, 0.28, 0.35), bounces=6)
    shape("plane", (0, 0, 0), 12, patterned(matte(CREAM), "Checker", (0.12, 0.16, 0.22), 40))
    shape("uv_sphere", (0, 0, 0.7), 0.7, glass(WHITE))
    shape("cylinder", (-1.5, 0.6, 0.81), (0.45, 0.45, 0.8), glass((0.55, 0.9, 0.75)))
    shape("cube", (1.55, 0.3, 0.51), 0.5, glass((1, 0.75, 0.45), 0.25), 0.6)
    shape("torus", (-0.7, -1.2, 0.12), 0.45, metal(GOLD, 0.15))
    shape("uv_sphere", (0.9, -1.1, 0.25), 0.25, paint(RED))
    shape("cone", (0.7, 2.6, 0.8), 0.8, paint(TEAL))
    light("AREA", (-3, 2, 4), 300, WARM, "key").data.size = 2.5
    light("AREA", (4, -2, 3), 120, COOL, "fill").data.size = 2
    camera((0.4, -5.2, 2), (0, 0, 0.55), 38, f_stop=0.6)
    return scene


def foliage() -> Any:
    """A bush in hair-thin grass, with depth of field on transparent film."""
    scene = new_scene((0.45, 0.58, 0.8), bounces=2)
    scene.render.film_transparent = True
    random = np.random.default_rng(2)
    shape("uv_sphere", (0, 0, -0.1), (2.3, 2.3, 0.2), matte((0.12, 0.08, 0.04)))
    shape("cone", (0, 0, 0.9), (0.1, 0.1, 0.9), matte((0.2, 0.12, 0.06)))
    boughs = random.normal((0, 0, 1.5), (0.6, 0.5, 0.22), (14, 3))
    for green in [(0.1, 0.3, 0.04), (0.3, 0.42, 0.05), (0.7, 0.35, 0.05)]:
        centres = random.choice(boughs, 500) + random.normal(0, 0.16, (500, 3))
        along, across = random.normal(0, 0.04, (2, 500, 3))
        leaves = np.stack([along * 1.5, across, -along * 1.5, -across], 1)
        scatter(centres[:, None] + leaves, paint(green, 0.45))
    angle, radius = random.uniform(0, 2 * np.pi, 2500), 2.1 * np.sqrt(random.random(2500))
    roots = np.stack([radius * np.cos(angle), radius * np.sin(angle), 0 * angle], 1)
    tips = roots + random.normal((0, 0, 0.4), 0.1, roots.shape)
    scatter(np.stack([roots, np.add(roots, (0.02, 0, 0)), tips], 1), matte((0.25, 0.4, 0.08)))
    light("SUN", (-3, -2, 3), 4, (1, 0.9, 0.75), "sun").data.angle = 0.1
    light("POINT", (1.6, 1, 1), 60, WARM, "lantern")
    camera((0, -5, 1.2), (0, -0.5, 1.05), 40, f_stop=0.35)
    return scene


def fog() -> Any:
    """Beams of light in the mist between pillars."""
    scene = new_scene((0.02, 0.03, 0.05), bounces=1)
    stone = matte((0.55, 0.5, 0.45))
    shape("plane", (0, 2, 0), 8, patterned(paint((0.4, 0.38, 0.35)), "Brick", (0.2, 0.2, 0.2), 6))
    for x in (-2, 2):
        for y in (0, 2.2, 4.4):
            shape("cylinder", (x, y, 2), (0.28, 0.28, 2), stone)
    shape("cube", (0, 1.5, 0.3), (0.45, 0.45, 0.3), stone)
    shape("monkey", (0, 1.5, 1.15), 0.55, metal(GOLD, 0.4), 0.3)
    shape(
        "cube", (0, 1, 2.2), (6, 5, 2.4), material("VolumeScatter", WHITE, "Volume", Density=0.07)
    )
    light("SPOT", (-1.2, 0.3, 4.2), 900, WARM, "shaft", (0, 1.5, 0.6)).data.spot_size = 0.6
    light("SPOT", (4.5, 5, 3), 1800, COOL, "moon", (-1, 0, 0)).data.spot_size = 0.9
    camera((0.3, -4.5, 1.3), (0, 1.5, 1.4), 32)
    return scene


def studio() -> Any:
    """Metal and paint in motion blur under eight light groups, on transparent film."""
    scene = new_scene((0.06, 0.06, 0.07), bounces=2)
    scene.render.film_transparent = scene.render.use_motion_blur = True
    shape("cylinder", (0, 0, -0.08), (2, 2, 0.08), paint((0.5, 0.5, 0.52), 0.25))
    shape("monkey", (0, 0, 0.8), 0.8, metal((0.9, 0.55, 0.4), 0.3), 0.35)
    shape("torus", (1.1, -0.9, 0.13), 0.5, paint(TEAL))
    shape("uv_sphere", (-0.9, -1.1, 0.16), 0.16, material("Emission", WARM, Strength=4))
    for x, surface in [(-1.8, paint(RED)), (1.9, patterned(paint(CREAM), "Checker", TEAL, 4))]:
        ball = shape("uv_sphere", (x, 0, 1.3), 0.38, surface)
        animate(ball, "location", {0: (x - 0.6, 0, 0.7), 2: (x + 0.6, 0, 1.9)})
    for index in range(8):
        angle = index * np.pi / 4 + 0.3
        at = (4 * np.cos(angle), 4 * np.sin(angle), 2 + index % 3)
        color = tuple(0.65 + 0.35 * np.cos(angle + np.array([0, 2.1, 4.2])))
        light("AREA", at, 30 + 30 * (index % 3), color, f"light{index + 1}")
    camera((0, -6, 2), (0, 0, 0.7), 40)
    return scene


def creature() -> Any:
    """Hair in a beam of mist, with depth of field and motion blur."""
    scene = new_scene((0.12, 0.14, 0.2), bounces=2)
    scene.render.use_motion_blur = True
    random = np.random.default_rng(4)
    shape("plane", (0, 0, 0), 9, patterned(matte(CREAM), "Brick", (0.35, 0.3, 0.25), 9))
    shape("uv_sphere", (-0.4, 0, 1), 0.5, matte((0.3, 0.15, 0.05)))
    outwards = random.normal(size=(2500, 1, 3))
    outwards /= np.linalg.norm(outwards, axis=2, keepdims=True)
    along = np.linspace(0, 1, 4)[:, None]
    droop = along**2 * random.normal((0, 0, -0.2), 0.05, outwards.shape)
    strands = np.add(outwards * (0.5 + 0.45 * along) + droop, (-0.4, 0, 1))
    hair(strands, 0.003, paint((0.75, 0.42, 0.15), 0.4))
    ball = shape("uv_sphere", (1.4, 0, 1), 0.3, patterned(paint(CREAM), "Checker", RED, 4))
    animate(ball, "location", {0: (1, 0, 0.5), 2: (1.8, 0, 1.5)})
    for x in (-2.4, 0.9, 2.8):
        shape("cylinder", (x, 3, 1.5), (0.2, 0.2, 1.5), paint(TEAL))
    mist = material("VolumeScatter", WHITE, "Volume", Density=0.08)
    shape("cube", (0, 2.8, 1.6), (4, 1.4, 1.5), mist)
    light("SPOT", (3, 3, 4), 900, COOL, "beam", (-1, 2, 0)).data.spot_size = 0.7
    light("AREA", (-3, -3, 3.5), 260, WARM, "key").data.size = 1.5
    camera((0.2, -4.6, 1.5), (0.1, 0, 0.95), 40, f_stop=0.7)
    return scene


def toys() -> Any:
    """Toys and a mirror ball in a corner."""
    scene = new_scene((0.2, 0.24, 0.32), bounces=2)
    shape(
        "plane", (0, 0, 0), 9, patterned(matte((0.6, 0.6, 0.55)), "Checker", (0.3, 0.35, 0.4), 18)
    )
    shape("cube", (0, 3, 2), (9, 0.1, 2), matte((0.7, 0.6, 0.5)))
    shape("cube", (-3.5, 0, 2), (0.1, 6, 2), matte((0.55, 0.2, 0.15)))
    shape("cube", (0, 1.6, 2.4), (4, 1.4, 0.05), matte(CREAM))
    shape("monkey", (-1.2, 0.5, 0.75), 0.7, paint((0.15, 0.3, 0.7))).name = "Head"
    shape("uv_sphere", (0.8, -0.3, 0.55), 0.55, metal((0.9, 0.9, 0.9), 0.03)).name = "Mirror"
    shape("cube", (2, 1.4, 0.5), 0.5, patterned(matte(GOLD), "Checker", RED, 12), 0.4).name = "Box"
    shape("torus", (-0.6, -1.3, 0.12), 0.45, metal(GOLD, 0.35))
    for x in np.arange(-2.5, 3.5, 0.7):
        shape("cylinder", (x, 2.3, 1.2), (0.07, 0.07, 1.2), matte(TEAL))
    light("AREA", (3, -3, 3.5), 260, (1, 0.9, 0.8), "key").data.size = 1.5
    light("POINT", (-2.4, 1.2, 1.8), 50, COOL, "corner")
    camera((1, -5.5, 1.8), (0, 0.5, 0.7))
    return scene


def fluff() -> Any:
    """A furry ball, a spinning ring and confetti, partly out of focus on transparent film."""
    scene = new_scene((0.5, 0.5, 0.5), bounces=2)
    scene.render.film_transparent = scene.render.use_motion_blur = True
    random = np.random.default_rng(3)
    shape("uv_sphere", (-0.9, 0, 0), 0.55, matte(CREAM))
    outwards, sideways = random.normal(size=(2, 3000, 3))
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
    hairs = [0.5 * outwards, 0.5 * outwards + 0.008 * sideways, outwards + 0.1 * sideways]
    scatter(np.add(np.stack(hairs, 1), (-0.9, 0, 0)), matte(CREAM))
    confetti = random.normal((1, 0, 0), (0.6, 1.2, 0.6), (60, 1, 3))
    scatter(confetti + random.normal(0, 0.1, (60, 3, 3)), paint(GOLD))
    ring = shape("torus", (1.1, 0, 0), 0.6, paint(RED))
    animate(ring, "rotation_euler", {0: (0, 0, 0), 2: (2, 0.6, 0)})
    light("AREA", (-3, -3, 3), 200, WARM, "key")
    light("AREA", (3, 2, 2), 200, COOL, "rim")
    light("POINT", (0.3, -1, -1), 15, WHITE, "spark")
    camera((0, -4.5, 0.5), (0, -0.2, 0), 40, f_stop=0.3)
    return scene


def lantern() -> Any:
    """Glowing shapes and a beam in mist."""
    scene = new_scene((0.03, 0.03, 0.04), bounces=1)
    shape(
        "plane", (0, 0, 0), 8, patterned(paint((0.5, 0.5, 0.45)), "Checker", (0.2, 0.25, 0.2), 14)
    )
    shape("cube", (0, 4, 2), (8, 0.1, 2), matte(CREAM))
    shape("monkey", (-1, 0.5, 0.8), 0.7, paint(TEAL))
    shape("torus", (1.2, -0.5, 0.5), 0.4, material("Emission", COOL, Strength=6))
    shape("cube", (2.2, 2, 0.4), 0.3, material("Emission", RED, Strength=3), 0.5)
    for x in (-2.5, 0.5, 3):
        shape("cylinder", (x, 1.8, 1.5), (0.15, 0.15, 1.5), matte(CREAM))
    shape("cube", (0, 1, 2), (5, 3.5, 2.1), material("VolumeScatter", WHITE, "Volume", Density=0.1))
    light("SPOT", (-3, 3, 3.5), 1200, WARM, "beam", (1, 0, 0)).data.spot_size = 0.7
    light("POINT", (3, -1, 2.5), 80, COOL, "side")
    camera((0, -5, 1.5), (0, 0.5, 0.9), 32)
    return scene


REPORTED = (interior, glassware, foliage, fog, studio)
TUNING = (toys, fluff, lantern)
"""The scenes that settings are tuned on. The reported scenes are never used for tuning."""
