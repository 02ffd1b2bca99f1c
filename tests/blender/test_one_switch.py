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
    ("samples", "networks"), [(16, [3, 3, 3, 3, 9, 9]), (256, [3, 3, 3, 3, 9, 9, 9])]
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


def test_a_shadow_catcher_has_subpixels_on_transparent_film_alone(scene, choose):
    renders.use_shadow_catcher(scene)
    assert choose().scale == 2
    scene.render.film_transparent = False
    assert choose().scale == 1
    assert "shadow catcher" in choose().reason


def test_a_material_that_nothing_uses_has_no_say(choose):
    unused = bpy.data.materials["Material"].copy()
    use_window_coordinates(unused)
    unused.use_fake_user = True
    assert choose().scale == 2
