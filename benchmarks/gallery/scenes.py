"""The gallery's scenes. Each function builds one in Blender and returns it."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..quality.kit import (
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
from ..quality.renders import Builder
from ..quality.scenes import COOL, CREAM, GOLD, RED, TEAL, WARM


def _stage(sky: float = 0.2, power: float = 300, *, transparent: bool = False) -> Any:
    """A floor under a soft lamp."""
    scene = new_scene((sky, sky, 1.3 * sky))
    scene.render.film_transparent = transparent
    shape("plane", (0, 0, 0), 9, matte(CREAM)).name = "Floor"
    light("AREA", (-3, -2, 4), power, WARM, "key").data.size = 2
    camera((0, -5, 2.2), (0, 0, 0.5))
    return scene


def _props(scene: Any) -> Any:
    shape("monkey", (-0.9, 0, 0.7), 0.7, paint(TEAL), 0.3).name = "Head"
    shape("uv_sphere", (1, -0.4, 0.55), 0.55, metal(GOLD, 0.25)).name = "Ball"
    return scene


def _thing(name: str) -> Any:
    return bpy.data.objects[name]


def _texture(tree: Any, kind: str, coordinates: str, scale: float) -> Any:
    texture = tree.nodes.new(f"ShaderNodeTex{kind}")
    texture.inputs["Scale"].default_value = scale
    source = tree.nodes.new("ShaderNodeTexCoord").outputs[coordinates]
    tree.links.new(source, texture.inputs["Vector"])
    return texture


def _specks(count: int, size: float, centre: Any, spread: Any, strength: float) -> Any:
    random = np.random.default_rng(count)
    corners = random.normal(centre, spread, (count, 1, 3)) + random.normal(0, size, (count, 3, 3))
    return scatter(corners, material("Emission", WARM, Strength=strength))


def shadow_catcher() -> Any:
    """A shadow catcher without the Shadow Catcher pass, so the shadow is in the alpha."""
    scene = _props(_stage(transparent=True))
    _thing("Floor").is_shadow_catcher = True
    return scene


def shadow_catcher_on_sky() -> Any:
    scene = shadow_catcher()
    scene.render.film_transparent = False
    return scene


def shadow_catcher_pass() -> Any:
    scene = shadow_catcher()
    scene.view_layers[0].cycles.use_pass_shadow_catcher = True
    return scene


def holdout() -> Any:
    scene = _props(_stage(transparent=True))
    _thing("Head").is_holdout = True
    return scene


def fence() -> Any:
    """Thin posts on transparent film. Their hard alpha edges converge after a few samples."""
    scene = _stage(0.6, transparent=True)
    _thing("Floor").hide_render = True
    for index, x in enumerate(np.arange(-2.4, 2.5, 0.3)):
        post = shape("cube", (x, 0, 0.6), (0.004 * (index + 1), 0.02, 1.2), paint(RED))
        post.rotation_euler.y = 0.2
    return scene


def veil() -> Any:
    """A dark cloth whose fine pattern shows only in the alpha."""
    scene = _props(_stage(transparent=True))
    _thing("Floor").hide_render = True
    cloth = paint((0.02, 0.02, 0.02))
    noise = _texture(cloth.node_tree, "Noise", "UV", 40)
    cloth.node_tree.links.new(noise.outputs[0], cloth.node_tree.nodes["Shader"].inputs["Alpha"])
    shape("plane", (0, 1, 0.5), 2, cloth).rotation_euler.x = 1.3
    return scene


def defocus() -> Any:
    scene = _props(_stage(0.5, transparent=True))
    _thing("Floor").hide_render = True
    camera((0, -5, 2.2), (0, -2, 1.2), f_stop=0.2)
    return scene


def motion_blur() -> Any:
    scene = _props(_stage(0.5, transparent=True))
    _thing("Floor").hide_render = scene.render.use_motion_blur = True
    animate(_thing("Ball"), "location", {0: (0, -0.4, 0), 2: (2, -0.4, 1.5)})
    return scene


def fur() -> Any:
    scene = _stage(0.5, transparent=True)
    _thing("Floor").hide_render = True
    outwards = np.random.default_rng(0).normal(size=(1200, 1, 3))
    outwards /= np.linalg.norm(outwards, axis=2, keepdims=True)
    along = np.linspace(0, 1, 4)[:, None]
    hair(outwards * (0.5 + along) + along**2 * (0, 0, -0.3) + (0, 0, 0.6), 0.004, paint(GOLD))
    return scene


def smoke() -> Any:
    scene = _stage(0.3, transparent=True)
    _thing("Floor").hide_render = True
    shape("monkey", (0, 0, 0.6), 1.3, material("VolumeScatter", WHITE, "Volume", Density=1.2))
    return scene


def fire() -> Any:
    """An emissive volume, which adds light but no alpha."""
    scene = _props(_stage(0.05, transparent=True))
    _thing("Floor").hide_render = True
    shape("cone", (0.3, 0.5, 1), 1, material("Emission", WARM, "Volume", Strength=1.5))
    return scene


def beams() -> Any:
    scene = _props(_stage(0.02, 20))
    shape("cube", (0, 0, 2), (4, 3, 2.1), material("VolumeScatter", WHITE, "Volume", Density=0.1))
    light("SPOT", (2, 1, 3.5), 900, COOL, "beam").data.spot_size = 0.7
    return scene


def thick_fog() -> Any:
    """Fog that hides the props, and leaves a smooth but very noisy picture."""
    scene = _props(_stage(0.3))
    shape("cube", (0, 0, 1.5), (5, 3, 1.6), material("VolumeScatter", WHITE, "Volume", Density=1))
    return scene


def glowing_cube() -> Any:
    scene = _stage(0.0, 0)
    _thing("Floor").data.materials[0] = metal((0.6, 0.6, 0.6), 0.15)
    shape("cube", (0, 0, 0.8), 0.75, material("Emission", (1, 0.5, 0.2), Strength=3), 0.6)
    return scene


def neon() -> Any:
    scene = _props(_stage(0.01, 0))
    for index, color in enumerate((RED, COOL, TEAL)):
        tube = material("Emission", color, Strength=150)
        shape("cylinder", (1.6 * index - 1.6, 1.2, 1), (0.015, 0.015, 1), tube)
    return scene


def textured_lamp() -> Any:
    """A lamp that projects a pattern as fine as noise, which neither guide shows."""
    scene = _stage(0.0, 0)
    lamp = light("POINT", (0, 0, 3), 500, WHITE, "gobo").data
    lamp.shadow_soft_size, lamp.use_nodes = 0, True
    noise = _texture(lamp.node_tree, "Noise", "Normal", 22)
    lamp.node_tree.links.new(noise.outputs[0], lamp.node_tree.nodes["Emission"].inputs["Strength"])
    camera((0, -0.5, 4), (0, 0, 0))
    return scene


def stars() -> Any:
    """Stars that are smaller than a pixel."""
    scene = new_scene((0.002, 0.002, 0.004))
    _specks(150, 0.012, (0, 0, 0), (1.6, 0.1, 1.1), 60)
    camera((0, -5, 0), (0, 0, 0))
    return scene


def bokeh() -> Any:
    """Small lamps, far out of focus."""
    scene = new_scene((0.02, 0.02, 0.04))
    _specks(25, 0.08, (0, 0, 0), (1.6, 0.1, 1.1), 20)
    camera((0, -5, 0), (0, -2.5, 0), f_stop=0.1)
    return scene


def faint_bokeh() -> Any:
    """Defocused lamps that few rays hit, so each disc is a scatter of bright samples."""
    scene = new_scene((0.02, 0.025, 0.04))
    for x, z in (-0.9, 0.3), (0.1, -0.3), (0.8, 0.4):
        shape("ico_sphere", (x, 0, z), 0.012, material("Emission", WARM, Strength=200))
    camera((0, -6, 0), (0, -5, 0), 85, f_stop=0.9)
    return scene


def sparks() -> Any:
    scene = _props(_stage(0.02, 30))
    scene.render.use_motion_blur = True
    shower = _specks(40, 0.015, (0, -1, 1.2), (1, 0.3, 0.5), 400)
    animate(shower, "location", {0: (-0.3, 0, 0.2), 2: (0.3, 0, -0.2)})
    return scene


def glints() -> Any:
    """A small sun in many small mirrors."""
    scene = _stage(0.02, 10)
    random = np.random.default_rng(5)
    flakes = random.normal((0, 0, 0.6), (1.2, 0.6, 0.3), (1500, 1, 3))
    scatter(flakes + random.normal(0, 0.03, (1500, 3, 3)), metal(WHITE, 0.08))
    light("SUN", (1, -3, 3), 3, WHITE, "sun").data.angle = 0.02
    return scene


def caustics() -> Any:
    """A glass ball's caustic, with fireflies: indirect clamping and Filter Glossy are off."""
    scene = _stage(0.02, 20)
    scene.cycles.max_bounces, scene.cycles.caustics_reflective = 6, True
    scene.cycles.sample_clamp_indirect = scene.cycles.blur_glossy = 0
    shape("uv_sphere", (0, 0, 0.9), 0.8, glass(WHITE))
    light("POINT", (2, 1, 3), 300, WHITE, "bulb").data.shadow_soft_size = 0.1
    return scene


def backplate() -> Any:
    """The world shows a picture on Window coordinates."""
    scene = _props(_stage())
    _thing("Floor").scale *= 0.2
    tree = scene.world.node_tree
    bricks = _texture(tree, "Brick", "Window", 5)
    tree.links.new(bricks.outputs[0], tree.nodes["Background"].inputs["Color"])
    return scene


def shadow_on_photo() -> Any:
    """A shadow catcher in front of a backplate with fine grain."""
    scene = shadow_catcher_on_sky()
    tree = scene.world.node_tree
    gravel = _texture(tree, "Noise", "Window", 35)
    gravel.inputs["Detail"].default_value = 0
    tree.links.new(gravel.outputs["Color"], tree.nodes["Background"].inputs["Color"])
    return scene


def behind_glass() -> Any:
    scene = _stage(0.8)
    scene.cycles.max_bounces = 6
    poster = patterned(matte(CREAM), "Checker", RED, 30)
    shape("plane", (0, 1, 1), 2.2, poster).rotation_euler.x = 1.3
    shape("cube", (0, -1, 1), (1.3, 0.02, 1), glass(WHITE), 0.2)
    return scene


def freestyle() -> Any:
    scene = _props(_stage())
    scene.render.use_freestyle, scene.render.line_thickness = True, 0.5
    lines = scene.view_layers[0].freestyle_settings.linesets
    (lines[0] if lines else lines.new("Lines")).linestyle = bpy.data.linestyles.new("Ink")
    return scene


def grease_pencil() -> Any:
    scene = _props(_stage())
    scene.view_layers[0].use_pass_z = True
    bpy.ops.object.grease_pencil_add(type="MONKEY", location=(0, -1, 1))
    return scene


def wide_gamut() -> Any:
    """A small red emitter outside the Rec.709 gamut, so its green channel is negative."""
    scene = _props(_stage())
    laser = material("Emission", WHITE)
    color = laser.node_tree.nodes.new("ShaderNodeCombineXYZ")
    for socket, value in zip(color.inputs, (2, -0.2, 0.05), strict=True):
        socket.default_value = value
    laser.node_tree.links.new(color.outputs[0], laser.node_tree.nodes["Shader"].inputs[0])
    shape("uv_sphere", (0.1, -1.2, 0.3), 0.3, laser)
    return scene


def very_dark() -> Any:
    scene = _props(_stage(0.2 / 1000, 0.3))
    scene.view_settings.exposure = 10
    return scene


def very_bright() -> Any:
    scene = _props(_stage(0.2 * 1000, 300_000))
    scene.cycles.sample_clamp_indirect, scene.view_settings.exposure = 0, -10
    return scene


def sun_in_view() -> Any:
    scene = _props(_stage(0.3, 50))
    sun = shape("uv_sphere", (3, 12, 1.2), 0.5, material("Emission", WARM, Strength=50_000))
    sun.visible_diffuse = False
    return scene


SCENES = (
    *(shadow_catcher, shadow_catcher_on_sky, shadow_on_photo, shadow_catcher_pass),
    *(
        holdout,
        fence,
        veil,
        defocus,
        motion_blur,
        fur,
        smoke,
        fire,
        beams,
        thick_fog,
        glowing_cube,
        neon,
        textured_lamp,
    ),
    *(
        stars,
        bokeh,
        faint_bokeh,
        sparks,
        glints,
        caustics,
        backplate,
        behind_glass,
        freestyle,
        grease_pencil,
    ),
    *(wide_gamut, very_dark, very_bright, sun_in_view),
)


def from_second_camera(build: Builder) -> Builder:
    """Wrap a builder so that it shows its scene from further right, through a longer lens."""

    def turned() -> Any:
        scene = build()
        seen_by = scene.camera
        seen_by.matrix_world = Matrix.Rotation(0.45, 4, "Z") @ seen_by.matrix_basis
        seen_by.data.lens *= 1.4
        return scene

    turned.__name__ = f"{build.__name__}_turned"
    return turned
