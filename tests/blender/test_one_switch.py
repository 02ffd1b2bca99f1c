"""With only Every Render ticked, Quell chooses its settings from the scene."""

import json

import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.renders import LAYER

from denoise_core.files.image import read_header


@pytest.fixture
def scene(quell):
    scene = scenes.fresh_scene()
    scene.cycles.samples, scene.quell.quality, scene.quell.every_render = 16, "fast", True
    return scene


@pytest.fixture
def choose(quell, scene):
    return lambda: quell("operators.render.scale").choose(scene, scene.view_layers[0])


def use_window_coordinates(owner):
    tree = owner.node_tree
    window = tree.nodes.new("ShaderNodeTexCoord").outputs["Window"]
    tree.links.new(window, tree.nodes.new("ShaderNodeTexChecker").inputs["Vector"])


def test_the_switch_gives_subpixels_and_clean_light_groups(scene, tmp_path):
    renders.use_light_passes(scene)
    passes = renders.render(scene, tmp_path)[LAYER]
    record = json.loads(read_header(tmp_path / "result.exr").specs[0]["quell/denoised"])
    assert (record["options"]["subpixels"], record["options"]["passes"]) == (2, "all")
    floors = (passes[name][:8, 20:44, 1] for name in ("Combined_key", "Noisy Combined_key"))
    clean, noisy = (np.diff(each, 2).std() for each in floors)
    assert clean < noisy / 2
    groups = passes["Combined_key"] + passes["Combined_sky"]
    np.testing.assert_allclose(groups[..., :3], passes["Combined"][..., :3], 1e-4, 1e-6)


@pytest.mark.parametrize(
    ("device", "temporal", "scales"),
    [("CPU", 0, [1, 2, 2, 3, 3]), ("GPU", 0, [1, 1, 2, 2, 3]), ("GPU", 2, [1, 2, 2, 2, 2])],
)
def test_a_card_needs_more_samples_for_subpixels_unless_frames_are_blended(
    scene, choose, device, temporal, scales
):
    scene.cycles.device, scene.cycles.use_adaptive_sampling = device, False
    scene.quell.temporal = temporal
    for scene.cycles.samples, scale in zip((4, 8, 32, 72, 144), scales, strict=True):
        assert choose().scale == scale


def test_the_panels_switch_ticks_cycles_denoise_too(scene):
    assert scene.quell.enabled
    assert scene.cycles.use_denoising
    scene.quell.every_render = False
    assert (scene.quell.enabled, scene.cycles.use_denoising) == (False, True)


@pytest.mark.parametrize("owner", ["world", "material"])
@pytest.mark.parametrize("asked", [0, 2])
def test_window_coordinates_are_traced_in_whole_pixels(scene, choose, tmp_path, owner, asked):
    owner = scene.world if owner == "world" else bpy.data.materials["Material"]
    use_window_coordinates(owner)
    scene.quell.subpixels = asked
    assert choose().scale == 1
    assert f'"{owner.name}" uses Window coordinates' in choose().reason
    ours, scene.quell.subpixels = renders.render(scene, tmp_path)[LAYER], 1
    renders.assert_same(ours, renders.render(scene, tmp_path)[LAYER])


@pytest.mark.parametrize(
    ("samples", "threshold", "height", "groups", "scale"),
    [
        *((4, 0, 1080, 0, 1), (16, 0, 1080, 0, 2), (256, 0, 1080, 0, 3), (1024, 0, 1080, 0, 4)),
        *((4096, 0.03, 1080, 0, 2), (4096, 0.01, 1080, 0, 3), (4096, 0.005, 1080, 0, 4)),
        *((64, 0.01, 1080, 0, 2), (4096, 0.01, 2160, 1, 3), (4096, 0.01, 2160, 10, 2)),
    ],
)
def test_the_scale_follows_the_scene(scene, choose, samples, threshold, height, groups, scale):
    cycles, render = scene.cycles, scene.render
    cycles.samples, cycles.use_adaptive_sampling = samples, bool(threshold)
    cycles.adaptive_threshold = threshold
    render.resolution_x, render.resolution_y = height * 16 // 9, height
    for index in range(groups):
        scene.view_layers[0].lightgroups.add(name=f"light{index}")
    assert choose().scale == scale
    renders.use_border(scene)  # The regions of one frame have to agree.
    assert choose().scale == scale


@pytest.mark.parametrize(
    ("samples", "networks"), [(16, [3] * 4 + [9] * 3), (256, [3] * 4 + [9] * 6)]
)
def test_the_networks_go_where_they_pay(scene, quell, monkeypatch, samples, networks):
    runner, inputs = quell("denoise_core.filter.runner").Runner, []
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda *a: (inputs.append(a[1].inputs), run(*a)))
    scene.cycles.samples, scene.quell.quality = samples, "high"
    bpy.ops.render.render()
    assert inputs == networks


def test_no_subpixel_stops_before_32_samples(scene, tmp_path):
    cycles, layer = scene.cycles, scene.view_layers[0]
    cycles.samples, cycles.use_adaptive_sampling, cycles.adaptive_threshold = 256, True, 0.001
    cycles.adaptive_min_samples, scene.quell.subpixels = 1, 2
    scene.camera.data.lens = 8  # So that there is sky.
    layer.cycles.pass_debug_sample_count = True
    shares = renders.render(scene, tmp_path)[LAYER]["Debug Sample Count"]
    assert shares.min() == pytest.approx(32 / 64)


@pytest.mark.parametrize("asked", [0, 2])
@pytest.mark.parametrize("is_transparent", [False, True])
def test_a_shadow_catcher_is_traced_in_whole_pixels(scene, choose, is_transparent, asked):
    renders.use_shadow_catcher(scene)
    scene.render.film_transparent, scene.quell.subpixels = is_transparent, asked
    assert choose().scale == 1
    assert 'shadow catcher "Plane"' in choose().reason


@pytest.mark.skipif(bpy.app.version < (5, 2), reason="this Blender has no Pixel Jitter")
def test_pixel_jitter_is_traced_in_whole_pixels(scene, choose):
    scene.cycles.use_pixel_jitter = True
    assert choose() == (1, "Pixel Jitter puts all of a pixel's samples in one place")


def moved_to(collection, thing):
    for each in thing.users_collection:
        each.objects.unlink(thing)
    collection.objects.link(thing)
    return collection


def hide(scene, thing):
    thing.hide_render = True


def hide_and_be_a_parent(scene, thing):
    thing.hide_render, bpy.data.objects["Cube"].parent = True, thing


def exclude(scene, thing):
    scene.collection.children.link(moved_to(bpy.data.collections.new("Own"), thing))
    scene.view_layers[0].layer_collection.children["Own"].exclude = True


def hide_the_collection(scene, thing):
    scene.collection.children.link(moved_to(bpy.data.collections.new("Own"), thing))
    bpy.data.collections["Own"].hide_render = True


def move_to_another_scene(scene, thing):
    moved_to(bpy.data.scenes.new("Other").collection, thing)


def hide_with_a_key(scene, thing):
    hide(scene, thing)
    thing.keyframe_insert("hide_render")


def exclude_and_instance(scene, thing):
    exclude(scene, thing)
    bpy.ops.object.collection_instance_add(collection="Own")


def move_to_the_background_set(scene, thing):
    move_to_another_scene(scene, thing)
    scene.background_set = bpy.data.scenes["Other"]


def hide_and_instance_with_nodes(scene, thing):
    hide(scene, thing)
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    tree.nodes.new("GeometryNodeObjectInfo").inputs["Object"].default_value = thing
    bpy.data.objects["Cube"].modifiers.new("Scatter", "NODES").node_group = tree


UNSEEN = hide, hide_and_be_a_parent, exclude, hide_the_collection, move_to_another_scene
SEEN = hide_with_a_key, exclude_and_instance, move_to_the_background_set


@pytest.mark.parametrize("is_catcher", [False, True])
@pytest.mark.parametrize("change", [*UNSEEN, *SEEN, hide_and_instance_with_nodes])
def test_only_what_the_layer_may_show_turns_subpixels_off(scene, choose, change, is_catcher):
    floor = bpy.data.objects["Plane"]
    floor.is_shadow_catcher = is_catcher
    if not is_catcher:
        floor.active_material = bpy.data.materials["Material"].copy()
        use_window_coordinates(floor.active_material)
    change(scene, floor)
    assert choose().scale == (2 if change in UNSEEN else 1)


def test_a_material_that_nothing_uses_has_no_say(choose):
    unused = bpy.data.materials["Material"].copy()
    use_window_coordinates(unused)
    unused.use_fake_user = True
    assert choose().scale == 2
