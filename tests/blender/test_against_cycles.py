"""Before denoising, Quell's render is the one that Cycles would have made, in every pass.

QUELL_TEST_SCENES is the number of scenes to draw.
"""

import os
import random

import bpy
import pytest
from support import drawn_scenes, likeness
from support.drawn_scenes import FRAME

from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes
from denoise_core.files.record import noisy_copies
from denoise_core.passes.names import CYCLES_COPIES

SCENES = int(os.environ.get("QUELL_TEST_SCENES", 10))
WAYS = "still", "animation", "temporal", "stages"
BLUR = {"render.use_motion_blur": True, "render.motion_blur_shutter": 1}
VECTOR = {"layer.use_pass_vector": True}
STEREO = {"render.use_multiview": True, "stereo.interocular_distance": 0.6}
KNOWN = {
    "travel with blur": {**BLUR, "travel": True},
    "shutter at the start": {**BLUR, "travel": True, "render.motion_blur_position": "START"},
    "shutter at the end": {**BLUR, "pan": True, "render.motion_blur_position": "END"},
    "zoom with blur": {**BLUR, "zoom": True},
    "stereo with blur": {**BLUR, **STEREO, "travel": True},
    "two cameras with blur": {**BLUR, "two_cameras": True, "travel": True},
    "vectors of a travel": {**VECTOR, "travel": True},
    "vectors of a zoom": {**VECTOR, "zoom": True},
    "direct light without its colour": {"layer.use_pass_diffuse_direct": True, "camera.lens": 20},
    "denoising data": {"layer_cycles.denoising_store_passes": True, "travel": True},
    "wide filter": {"cycles.filter_width": 3, "cycles.samples": 36, "camera.lens": 35},
    "shadow catcher": {
        "shadow_catcher": True,
        "render.film_transparent": True,
        "cycles.samples": 16,
        "render.resolution_percentage": 250,
    },
    "box filter": {"tile_on_the_pixel_grid": True, "cycles.pixel_filter_type": "BOX"},
}


def noisy_passes(scene, folder, way):
    """Those of the frame, by layer and view. An animation starts a frame sooner."""
    scene.render.filepath, scene.quell.traces = str(folder / "####"), str(folder / "traces")
    scene.frame_start, scene.frame_end = FRAME - 1, FRAME
    if way == "still":
        scene.render.filepath = str(folder / f"{FRAME:04d}")
        bpy.ops.render.render(write_still=True)
    elif way == "stages":
        assert bpy.ops.quell.trace_shot() == bpy.ops.quell.finish_shot() == {"FINISHED"}
    else:
        bpy.ops.render.render(animation=True)
    path = folder / f"{FRAME:04d}.exr"
    listed, layers = noisy_copies(read_header(path)), {}
    for (layer, view), passes in read_passes(path).items():
        copies = {**CYCLES_COPIES, **listed.get(layer, {})}
        copies = {name: copy for name, copy in copies.items() if copy in passes}
        own = passes.keys() - copies.values()
        layers[layer, view] = {name: passes[copies.get(name, name)] for name in own}
    return layers


def differences(quell, description, way, folder):
    scene = drawn_scenes.build(description)
    scene.quell.enabled, scene.quell.temporal = True, int(way in ("temporal", "stages"))
    ours = noisy_passes(scene, folder / "quell", way)
    theirs = []
    for seed in 101, 202:
        scene = drawn_scenes.build(description | {"cycles.seed": seed})
        # With Persistent Data, Cycles itself misses some changes from frame to frame.
        scene.cycles.use_denoising = scene.render.use_persistent_data = False
        own_way = "still" if way == "still" else "animation"
        theirs.append(noisy_passes(scene, folder / str(seed), own_way))
    view = quell("operators.cycles.view")
    region = view.region(scene) if view.is_padded(view.border_of(scene)) else view.WHOLE
    return [
        f"{' '.join(key)}: {each}"
        for key in theirs[0]
        for each in likeness.differences(ours[key], theirs[0][key], theirs[1][key], region)
    ]


@pytest.mark.parametrize("name", KNOWN)
def test_a_set_up_that_is_hard_on_subpixels(quell, tmp_path, name):
    assert not differences(quell, KNOWN[name], "still", tmp_path)


@pytest.mark.parametrize("way", WAYS[1:])
def test_a_camera_projection_follows_a_zoom(quell, tmp_path, way):
    assert not differences(quell, {"zoom": True, "camera_projection": True}, way, tmp_path)


@pytest.mark.parametrize(
    "description",
    [
        {"ball_that_follows_the_active_camera": True},
        {"ball_that_follows_the_active_camera": True, "camera_moved_by_a_handler": True},
        {**BLUR, **STEREO, "render.motion_blur_position": "END", "adaptive_subdivision": True},
    ],
)
@pytest.mark.parametrize("way", ["temporal", "stages"])
def test_a_frame_that_is_traced_ahead_is_evaluated_with_its_own_camera(
    quell, tmp_path, description, way
):
    assert not differences(quell, description | {"cut_at_the_frame": True}, way, tmp_path)


@pytest.mark.parametrize("seed", range(SCENES))
def test_a_drawn_scene(quell, tmp_path, seed):
    description = drawn_scenes.draw(seed)
    way = random.Random(seed).choice(WAYS)
    found = differences(quell, description, way, tmp_path)
    assert not found, "\n".join([*found, way, str(description)])
