"""The animated shots. Each function builds one in Blender and returns the scene.

The SPECKS shots are used to tune temporal denoising's tolerance for surfaces.
The networks are trained on other shots, which are in `tools/training`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..equal_time.crops import CROPS, HEIGHT, WIDTH, Crop, open_scene
from ..gallery import scenes as gallery
from ..quality import scenes
from ..quality.kit import animate, fly, light, material, matte, metal, scatter, shape

SCORED_FRAMES = (3, 4)


@dataclass(frozen=True)
class Shot:
    name: str
    build: Callable[[], Any]
    size: tuple[int, int] = (192, 128)
    """The size of the scored image. A scene with a render region keeps its own resolution."""
    reference_samples: int = 160
    subpixels: tuple[int, ...] = (0,)
    """The values of the `subpixels` option to measure. 0 is automatic."""
    steady: "Shot | None" = None
    """For a shot with an animated light, the same shot with that light held constant."""


def still_glass() -> Any:
    """Clear and frosted glass on a chequer, partly out of focus."""
    return scenes.glassware()


def still_fur() -> Any:
    return gallery.fur()


def figures() -> Any:
    """A ball rolls and the bust turns, under a locked-off camera."""
    scene = scenes.interior()
    animate(scene.objects["Ball"], "location", {0: (1, 0.6, 0.28), 13: (-0.5, 0.2, 0.28)})
    animate(scene.objects["Ball"], "rotation_euler", {0: (0, 0, 0), 13: (0, -5.4, 0)})
    animate(scene.objects["Bust"], "rotation_euler", {0: (0, 0, 0), 13: (0, 0, 1.7)})
    return scene


def walk() -> Any:
    """The camera moves through the `figures` scene."""
    scene = figures()
    start, end = ((1.6, -2.65, 1.4), (-0.8, 2, 1)), ((0.1, -2, 1.2), (0.1, 2, 1))
    fly(scene.camera, {0: start, 13: end})
    return scene


def orbit() -> Any:
    """The camera circles glass, partly out of focus, while a mirror ball passes."""
    scene = scenes.glassware()
    start, end = ((-0.4, -5.2, 2), (-0.2, 0, 0.55)), ((0.6, -5.1, 2.2), (0.25, 0, 0.55))
    fly(scene.camera, {1: start, 6: end})
    ball = shape("uv_sphere", (0, 0, 0), 0.3, metal((0.9, 0.9, 0.9), 0.02))
    animate(ball, "location", {1: (-0.2, -1.8, 0.3), 6: (0.55, -1.7, 0.3)})
    return scene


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


def local_light(source: str, levels: Sequence[float], *, moves: bool) -> Any:
    """The interior with a small lamp or a screen whose strength cycles through `levels`."""
    scene, frames = scenes.interior(), dict(enumerate(np.resize(levels, 12)))
    if source == "screen":
        glow = material("Emission", scenes.COOL)
        shape("cube", (-0.7, 2.6, 1.8), (0.3, 0.01, 0.2), glow)
        owner, name, usual = glow.node_tree.nodes["Shader"].inputs["Strength"], "default_value", 3
    else:
        owner, name, usual = (
            light("POINT", (-0.7, 2.5, 1.8), 1, scenes.WARM, "local").data,
            "energy",
            8,
        )
    animate(owner, name, {frame: usual * level for frame, level in frames.items()})
    return tracked(lambda: scene, 0.015) if moves else scene


def blurred_walk() -> Any:
    scene = walk()
    scene.render.use_motion_blur = True
    return scene


def misty_fur() -> Any:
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


def flying_sparks(speed: float, blur: bool) -> Any:
    scene = gallery.sparks()
    bpy.data.objects.remove(scene.objects["Faces"])
    scene.render.use_motion_blur = blur
    _swarm(scene, material("Emission", scenes.WARM, Strength=20), speed)
    return scene


def flies() -> Any:
    """Dark specks in a noisy room."""
    scene = scenes.interior()
    _swarm(scene, matte((0.01, 0.01, 0.01)), 4)
    return scene


def embers() -> Any:
    """Specks that are hardly brighter than the room's noise."""
    scene = scenes.interior()
    _swarm(scene, material("Emission", scenes.RED, Strength=2), 4)
    return scene


def _swarm(scene: Any, surface: Any, speed: float) -> None:
    """Add squares about a pixel wide, which fly past the camera at `speed` pixels a frame."""
    random, pixel = np.random.default_rng(0), 0.02
    centres = random.uniform((-1, -0.7, -2.1), (1, 0.7, -1.9), (60, 1, 3))
    square = pixel / 2 * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    specks = scatter(centres + square, surface)
    specks.parent = scene.camera
    step = speed * pixel * np.array([0.8, 0.6, 0])
    animate(specks, "location", {frame: step * (frame - SCORED_FRAMES[0]) for frame in (0, 7)})


def tracked(build: Callable[[], Any], pace: float, blur: bool = False) -> Any:
    """Build a scene whose camera moves sideways and forward, by `pace` view widths a frame."""
    scene = build()
    scene.render.use_motion_blur |= blur
    camera, depsgraph = scene.camera, bpy.context.evaluated_depsgraph_get()
    rotation, start = camera.matrix_world.to_quaternion(), camera.matrix_world.translation.copy()
    is_hit, hit, *_ = scene.ray_cast(depsgraph, start, rotation @ Vector((0, 0, -1)))
    view = ((hit - start).length if is_hit else 5) * 36 / camera.data.lens
    step = rotation @ Vector((0.9, 0.2, -0.4)) * pace * view
    animate(
        camera, "location", {frame: start + step * (frame - SCORED_FRAMES[0]) for frame in (0, 7)}
    )
    return scene


def _crops(*names: str) -> list[tuple[str, Callable[[], Any]]]:
    chosen: list[Crop] = [crop for crop in CROPS if crop.name in names]
    return [(f"{crop.scene}_{crop.name}", partial(open_scene, crop)) for crop in chosen]


def _own(*builders: Callable[[], Any]) -> list[Shot]:
    return [Shot(each.__name__, each) for each in builders]


_SMALL = WIDTH, HEIGHT
STILL = [
    *(Shot(each.__name__, each, _SMALL, 256, (1, 0)) for each in (still_glass, still_fur)),
    Shot("interior", scenes.interior, reference_samples=256, subpixels=(1, 0)),
    *(Shot(*each, _SMALL, 768, (1, 0)) for each in _crops("legs", "banister", "engine")),
]
BLURRED = [
    *(
        Shot(f"through_{name}", partial(tracked, build, 0.002, blur=True), _SMALL, 384)
        for name, build in _crops("legs", "banister", "engine")
    ),
    *_own(blurred_walk, misty_fur, fast_pan),
]
SHARP = _own(walk, orbit, figures, moving_light, events)
SPARKS = [
    Shot(f"sparks_{speed}{'_blurred' * blur}", partial(flying_sparks, speed, blur), _SMALL, 256)
    for blur in (False, True)
    for speed in (2, 4, 8)
]
SPECKS = [Shot(each.__name__, each, _SMALL, 256, (1, 0)) for each in (flies, embers)]
_STEPS = {f"lamp_{n}": ("lamp", (1, 1, 1, 1, 1 + n / 100, 1, 1, 1)) for n in (10, 20, 50)}
_FLICKER = 1, 0.9, 1.08, 0.8, 1.17, 0.92, 1.05
_KEYS = _STEPS | {"candle": ("lamp", _FLICKER), "screen": ("screen", _FLICKER)}
KEYED = [
    Shot(
        f"keyed_{name}{'_moving' * moves}",
        partial(local_light, source, levels, moves=moves),
        steady=Shot(
            f"steady_{source}{'_moving' * moves}", partial(local_light, source, [1], moves=moves)
        ),
    )
    for moves in (False, True)
    for name, (source, levels) in _KEYS.items()
]
# Freestyle and Grease Pencil are left out: their strokes are drawn after Cycles, so no trace has
# them.
GALLERY = [
    Shot(each.__name__, partial(tracked, each, 0.015), _SMALL)
    for each in gallery.SCENES
    if each not in (gallery.freestyle, gallery.grease_pencil)
]
