"""`scene.quell.enabled`."""

import gc
import tracemalloc

import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.renders import LAYER

from denoise_core.files.passes import read_passes


@pytest.fixture
def scene(scene):
    scene.quell.enabled = True
    return scene


def test_each_frame_of_an_animation_is_denoised_before_the_compositor(scene, tmp_path):
    renders.animate(scene, 3)
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "clean")
    scenes.file_output(tree, layers.outputs["Noisy Image"], tmp_path / "noisy")
    bpy.ops.render.render(animation=True)

    frames = renders.frames_in(tmp_path)
    outputs = (sorted((tmp_path / name).iterdir()) for name in ("clean", "noisy"))
    for number, clean, noisy in zip((1, 2, 3), *outputs, strict=True):
        expected = renders.denoised(frames[number], scene, "Noisy Image")
        np.testing.assert_array_equal(frames[number]["Combined"], expected)
        np.testing.assert_array_equal(scenes.pixels(clean), expected)
        np.testing.assert_array_equal(scenes.pixels(noisy), frames[number]["Noisy Image"])
        assert frames[number]["Noisy Image"].any()


@pytest.mark.parametrize("persistent", [False, True])
def test_cycles_denoiser_is_skipped_and_then_works_again(scene, quell, tmp_path, persistent):
    scene.cycles.use_denoising, scene.render.use_persistent_data = True, persistent
    before, seen = renders.settings_of(scene), []

    def look(method, engine, *arguments):
        method(engine, *arguments)
        seen.append(quell("operators.cycles.result").result_of(engine)["ViewLayer"][""]["Combined"])

    # Wrapped inside Quell's hooks, this sees what Cycles itself delivers.
    quell().unregister()
    with quell("operators.cycles.engine").wrapped(render=look):
        quell().register()
        ours = renders.render(scene, tmp_path)[LAYER]
        quell().unregister()
    quell().register()
    np.testing.assert_array_equal(seen[0], ours["Noisy Image"])
    assert renders.settings_of(scene) == before

    scene.quell.enabled = False
    stock = renders.render(scene, tmp_path)[LAYER]
    np.testing.assert_array_equal(stock["Noisy Image"], ours["Noisy Image"])
    assert not np.array_equal(stock["Combined"], stock["Noisy Image"])


def test_the_shadow_catcher_pass_is_denoised_as_cycles_would(scene, tmp_path):
    renders.use_shadow_catcher(scene)
    scene.view_layers[0].cycles.use_pass_shadow_catcher = True
    ours = renders.render(scene, tmp_path)[LAYER]
    scene.quell.enabled, scene.cycles.use_denoising = False, True
    stock = renders.render(scene, tmp_path)[LAYER]
    renders.assert_same(ours, stock, ["Noisy Image", "Noisy Shadow Catcher"])
    misses = [ours[n] - stock["Shadow Catcher"] for n in ("Shadow Catcher", "Noisy Shadow Catcher")]
    assert np.abs(misses[0]).mean() < 0.7 * np.abs(misses[1]).mean()


@pytest.mark.parametrize("tiled", [False, True])
def test_grease_pencil_is_drawn_once_and_not_denoised(scene, tmp_path, tiled):
    if tiled:
        renders.use_tiles(scene)
    bare = renders.render(scene, tmp_path)[LAYER]["Combined"]
    renders.add_pencil_stroke(scene)
    automatic = renders.render(scene, tmp_path)[LAYER]["Combined"]
    assert 0.01 < np.mean(np.abs(automatic - bare).max(axis=2) > 0.02) < 0.5

    scene.quell.enabled = False
    bpy.ops.render.render()
    for _ in range(2):
        bpy.ops.quell.denoise_render()
        np.testing.assert_array_equal(renders.result(scene, tmp_path)[LAYER]["Combined"], automatic)


@pytest.mark.parametrize("temporal", [0, 1])
def test_an_empty_layer_stays_empty(scene, tmp_path, temporal):
    scene.render.film_transparent, scene.quell.temporal, scene.frame_end = True, temporal, 1
    scene.view_layers.new("Empty").layer_collection.children[0].exclude = True
    bpy.ops.render.render(animation=True)
    layers = read_passes(tmp_path / "frame_0001.exr")
    assert not layers["Empty", ""]["Combined"].any()
    assert layers[LAYER]["Combined"].any()


def test_a_scene_that_the_compositor_reads_is_denoised_by_its_own_settings(scene, tmp_path):
    expected = renders.render(scene, tmp_path)[LAYER]["Combined"]
    front = scene.copy()
    front.quell.enabled = False
    scenes.compositor(front)[1].scene = scene
    bpy.ops.render.render(scene=front.name, write_still=True)
    (saved,) = tmp_path.glob("frame_*.exr")
    np.testing.assert_array_equal(read_passes(saved)["Composite", ""]["Combined"], expected)


@pytest.mark.parametrize(("turn", "wrap"), [(1, "x"), (0.5, "none")])
def test_only_a_whole_panorama_wraps(scene, tmp_path, turn, wrap):
    renders.use_panorama(scene)
    scene.camera.data.longitude_max *= turn
    ours = renders.render(scene, tmp_path)[LAYER]
    expected = renders.denoised(ours, scene, "Noisy Image", wrap=wrap)
    np.testing.assert_array_equal(ours["Combined"], expected)


def test_the_compositor_gets_clean_light_groups(scene, tmp_path):
    renders.use_light_passes(scene)
    scene.quell.passes = "Key"
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Combined_key"], tmp_path / "key")
    ours = renders.render(scene, tmp_path)[LAYER]
    (written,) = (tmp_path / "key").iterdir()
    np.testing.assert_array_equal(scenes.pixels(written)[..., :3], ours["Combined_key"])
    assert not np.array_equal(ours["Combined_key"], ours["Noisy Combined_key"])
    assert "Noisy Combined_sky" not in ours


def test_a_bake_is_left_alone(scene):
    def bake():
        bpy.ops.object.bake(type="COMBINED")
        return np.array(image.pixels)

    image, cube = bpy.data.images.new("Bake", 16, 16), bpy.data.objects["Cube"]
    nodes = cube.active_material.node_tree.nodes
    nodes.active = nodes.new("ShaderNodeTexImage")
    nodes.active.image, nodes.active.select = image, True
    bpy.data.objects["Plane"].select_set(False)
    cube.select_set(True)
    bpy.context.view_layer.objects.active = cube
    ours = bake()
    scene.quell.enabled = False
    assert ours.std() > 0
    np.testing.assert_array_equal(ours, bake())


@pytest.mark.once
@pytest.mark.parametrize("temporal", [0, 1])
def test_a_hundred_frames_do_not_grow_memory(scene, tmp_path, temporal):
    scene.render.resolution_x = scene.render.resolution_y = 16
    scene.cycles.samples, scene.quell.temporal = 1, temporal
    bpy.data.objects["Cube"].driver_add("rotation_euler", 2).driver.expression = "frame / 9"
    scene.frame_end, used = 100, {}

    def measure(scene, *_):
        if scene.frame_current in (20, 100):
            gc.collect()
            used[scene.frame_current] = tracemalloc.get_traced_memory()[0]
        if scene.frame_current == 5:
            tracemalloc.start()

    try:
        with renders.handling("render_post", measure):
            bpy.ops.render.render(animation=True)
    finally:
        tracemalloc.stop()
    one_pass = 16 * 16 * 4 * 4
    assert used[100] - used[20] < 80 * one_pass / 4


def test_the_menu_of_subpixels_names_the_numbers_that_scripts_set(scene):
    for number, name in enumerate(["AUTOMATIC", "OFF", "2X2", "3X3", "4X4"]):
        scene.quell.subpixel_menu = name
        assert scene.quell.subpixels == number
    scene.quell.subpixels = 0
    assert scene.quell.subpixel_menu == "AUTOMATIC"


def test_the_summary_does_not_outlast_its_render(scene, quell):
    scene.quell.enabled = True
    bpy.ops.render.render()
    assert "Denoised with" in quell("operators.session").last_summary
    scene.quell.enabled = False
    bpy.ops.render.render()
    assert not quell("operators.session").last_summary
