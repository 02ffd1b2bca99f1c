"""The corrector's training scenes: random ones that are hard to denoise, and artists' interiors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.random import Generator

from benchmarks.quality import kit

from ..scenes import (
    add_specks,
    log_uniform,
    mottle,
    random_color,
    random_shot,
    random_surface,
    triple,
)
from . import SIDE

INTERIORS = Path(__file__).resolve().parents[4] / "shared" / "data" / "scenes" / "training"
# The least distance to a camera's target, in metres. A nearer surface fills the view as one patch.
_NEAREST = 0.5


def generated(random: Generator) -> Any:
    """Build a random scene, framed anywhere from a wide view to a small crop of a large frame."""
    scene = random_shot(random)
    scene.frame_set(3)
    scene.cycles.max_bounces = random.choice([2, 3, 6])
    scene.cycles.caustics_reflective = random.random() < 0.5
    scene.render.film_transparent = random.random() < 0.2
    optics, zoom = scene.camera.data, log_uniform(random, 0.5, 8)
    optics.lens *= zoom
    optics.dof.aperture_fstop *= zoom**1.6
    scene.render.motion_blur_shutter /= max(zoom, 1) ** 0.7
    features = {_sky: 0.3, _sun: 0.25, _fog: 0.15, _neon: 0.1, _gobo: 0.06, add_glitter: 0.06}
    for add, share in (features | {_pane: 0.08, _shadow_catcher: 0.03, _stars: 0.12}).items():
        if random.random() < share:
            add(scene, random)
    return scene


def with_points_of_light(random: Generator) -> Any:
    """Build a random scene with stars, sparks, neon or a caustic, which the others seldom show."""
    scene = generated(random)
    scene.render.film_transparent = False
    (_stars, _stars, _sparks, _neon, _caustic, _caustic)[random.integers(6)](scene, random)
    return scene


def out_of_focus(random: Generator) -> Any:
    """Build small defocused lamps on a plain sky. Their sparse samples can pass for stars."""
    scene = kit.new_scene(triple(random_color(random) * log_uniform(random, 0.01, 0.5)))
    distance, lens, focus = 6, 85, 1
    pixel = distance * 36 / lens / SIDE
    disc = log_uniform(random, 3, 14) * pixel
    kit.camera((0, 0, 0), (0, focus, 0), lens, lens / 1000 * (distance / focus - 1) / (2 * disc))
    for _ in range(random.integers(2, 9)):
        share, shown = log_uniform(random, 0.001, 0.05), log_uniform(random, 0.15, 3)
        glow = kit.material("Emission", triple(random_color(random)), Strength=shown / share)
        x, z = random.uniform(-0.45 * SIDE * pixel, 0.45 * SIDE * pixel, 2)
        kit.shape("ico_sphere", (x, distance, z), disc * share**0.5, glow)
    return scene


def interior(random: Generator) -> Iterator[Any]:
    """Open an interior, replace some materials, and yield it with a new camera view each time."""
    kit.new_scene(kit.WHITE)
    bpy.ops.wm.open_mainfile(filepath=_any_file(INTERIORS, "*.blend", random))
    scene: Any = bpy.context.scene
    for material in list(bpy.data.materials):
        if "light" not in material.name.lower() and random.random() < 0.25:
            material.user_remap(random_surface(random, opaque=random.random() < 0.7, scale=4))
    if random.random() < 0.4:
        at = np.add(scene.camera.location, random.normal(0, 0.2, 3))
        lamp = kit.light("POINT", triple(at), log_uniform(random, 10, 100), kit.WHITE, "lamp")
        lamp.data.shadow_soft_size = log_uniform(random, 0.01, 0.1)
        bpy.ops.scene.view_layer_remove_lightgroup()
    depsgraph, home = bpy.context.evaluated_depsgraph_get(), np.array(scene.camera.matrix_world)

    def seen(start: Any) -> Any:
        """Return a random surface point seen from `start`, roughly along the original view."""
        while True:
            direction = home[:3, :3] @ (*random.normal(0, (0.55, 0.35)), -1)
            is_hit, point, *_ = scene.ray_cast(depsgraph, start, direction)
            if is_hit and np.linalg.norm(np.subtract(point, start)) > _NEAREST:
                return np.array(point)

    while True:
        at = home[:3, 3] + random.uniform(0, 0.4) * (seen(home[:3, 3]) - home[:3, 3])
        optics, target = scene.camera.data, seen(at)
        kit.aim(scene.camera, triple(at), triple(target))
        optics.lens, optics.dof.use_dof = log_uniform(random, 120, 1200), random.random() < 0.2
        optics.dof.aperture_fstop = (optics.lens / 100) * log_uniform(random, 1, 8)
        optics.dof.focus_distance = np.linalg.norm(target - at) * random.uniform(0.7, 1.1)
        yield scene


def _sky(scene: Any, random: Generator) -> None:
    """Light the scene with one of Blender's bundled HDRIs."""
    folder = Path(bpy.utils.resource_path("LOCAL"), "datafiles", "studiolights", "world")
    tree = scene.world.node_tree
    texture = tree.nodes.new("ShaderNodeTexEnvironment")
    texture.image = bpy.data.images.load(_any_file(folder, "*.exr", random))
    tree.links.new(texture.outputs[0], tree.nodes["Background"].inputs["Color"])
    scene.world.cycles.sampling_method, scene.world.cycles.sample_map_resolution = "MANUAL", 128


def _sun(scene: Any, random: Generator) -> None:
    at = triple(random.uniform((-4, -4, 1), (4, 4, 4)))
    sun = kit.light("SUN", at, log_uniform(random, 1, 8), kit.WHITE, "sun")
    sun.data.angle = log_uniform(random, 0.01, 0.2)


def _fog(scene: Any, random: Generator) -> None:
    density, size = log_uniform(random, 0.03, 3), random.choice([1, 2, 4])
    volume = kit.material("VolumeScatter", triple(random_color(random) ** 0.3), "Volume")
    volume.node_tree.nodes["Shader"].inputs["Density"].default_value = density / size
    kit.shape(str(random.choice(["cube", "uv_sphere"])), (0, 0, 1), float(size), volume)


def _neon(scene: Any, random: Generator) -> None:
    for _ in range(random.integers(2, 8)):
        at, pixel = in_view(scene, random)
        radius, strength = pixel * log_uniform(random, 0.1, 1.5), log_uniform(random, 3, 300)
        glow = kit.material("Emission", triple(random_color(random)), Strength=strength)
        tube = kit.shape("cylinder", at, (radius, radius, 25 * pixel), glow)
        tube.rotation_euler = random.uniform(0, 6, 3)


def _gobo(scene: Any, random: Generator) -> None:
    """Add a lamp that projects a pattern, which shows in neither the albedo nor the normal."""
    at = triple(random.uniform((-2, -2, 2), (2, 2, 4)))
    lamp = kit.light("POINT", at, log_uniform(random, 300, 2000), kit.WHITE, "gobo").data
    lamp.shadow_soft_size, lamp.use_nodes = 0, True
    tree = lamp.node_tree
    pattern = mottle(tree, random, log_uniform(random, 8, 80))
    directions = tree.nodes.new("ShaderNodeTexCoord").outputs["Normal"]
    tree.links.new(directions, tree.nodes["Noise Texture"].inputs["Vector"])
    tree.links.new(pattern, tree.nodes["Emission"].inputs["Color"])


def add_glitter(scene: Any, random: Generator) -> None:
    at, pixel = in_view(scene, random)
    flakes = random.normal(at, 20 * pixel, (800, 1, 3)) + random.normal(0, pixel, (800, 3, 3))
    kit.scatter(flakes, kit.metal(kit.WHITE, log_uniform(random, 0.03, 0.2)))
    _sun(scene, random)


def _pane(scene: Any, random: Generator) -> None:
    at, pixel = in_view(scene, random)
    clear = kit.glass(kit.WHITE, random.choice([0, 0, 0.1]))
    kit.shape("cube", at, (25 * pixel, pixel, 25 * pixel), clear, random.uniform(0, 3))
    scene.cycles.max_bounces = 6


def _shadow_catcher(scene: Any, random: Generator) -> None:
    scene.objects["Plane"].is_shadow_catcher = True


def _stars(scene: Any, random: Generator) -> None:
    """Add specks of light. Half of the time, hide all other objects to leave a night sky."""
    if random.random() < 0.5:
        for each in scene.objects:
            each.hide_render = True
        scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 0.02
    for _ in range(4):
        add_specks(random, scene.camera, fly=False, sizes=(0.08, 0.8))


def _sparks(scene: Any, random: Generator) -> None:
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 1
    for _ in range(3):
        add_specks(random, scene.camera, fly=True, sizes=(0.15, 1))


def _caustic(scene: Any, random: Generator) -> None:
    """Add a glass ball under a small lamp, with indirect clamping and Filter Glossy off."""
    cycles, spot = scene.cycles, random.uniform((-1, -1, 0), (1, 1, 0))
    cycles.max_bounces, cycles.sample_clamp_indirect, cycles.blur_glossy = 6, 0, 0
    kit.shape("uv_sphere", triple(np.add(spot, (0, 0, 0.7))), 0.6, kit.glass(kit.WHITE))
    at = triple(spot + random.uniform((-3, -3, 2), (3, 3, 4)))
    bulb = kit.light("POINT", at, log_uniform(random, 200, 1500), kit.WHITE, "bulb")
    bulb.data.shadow_soft_size = log_uniform(random, 0.05, 0.4)
    seen_from = triple(spot + random.uniform((-4, -4, 1), (4, 4, 3)))
    kit.camera(seen_from, triple(np.add(spot, (0, 0, 0.3))), log_uniform(random, 30, 80))


def _any_file(folder: Path, pattern: str, random: Generator) -> str:
    return str(random.choice(sorted(map(str, folder.glob(pattern)))))


def in_view(scene: Any, random: Generator) -> tuple[kit.Triple, float]:
    """Return a random point in the camera's view, and the width of a pixel at that distance."""
    distance = random.uniform(2, 4)
    width = distance * scene.camera.data.sensor_width / scene.camera.data.lens
    local = (*random.uniform(-width / 2, width / 2, 2), -distance, 1)
    return triple(np.array(scene.camera.matrix_world) @ local), width / SIDE
