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
    clean, noisy = (np.diff(passes[n][:16]).std() for n in ("Combined_key", "Noisy Combined_key"))
    assert clean != noisy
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


def test_a_material_that_nothing_uses_has_no_say(choose):
    unused = bpy.data.materials["Material"].copy()
    use_window_coordinates(unused)
    unused.use_fake_user = True
    assert choose().scale == 2
