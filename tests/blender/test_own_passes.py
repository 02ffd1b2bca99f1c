"""An artist's passes may have any name, also one that Quell would give to a noisy copy."""

import bpy
import numpy as np
import pytest
from support import renders
from support.renders import LAYER

from denoise_core.cli import main
from denoise_core.files.passes import read_passes

LONG = "x" * 48
AOVS = "Mask", "Noisy Mask", "Image", f"{LONG}1", f"{LONG}2"
COPIES = {
    "Mask": "Noisy 2 Mask",
    "Image": "Noisy 2 Image",
    f"{LONG}1": f"Noisy {LONG}"[:46],
    f"{LONG}2": f"Noisy 2 {LONG}"[:46],
}


@pytest.fixture
def scene(scene):
    tree = bpy.data.materials["Material"].node_tree
    for index, name in enumerate(AOVS):
        scene.view_layers[0].aovs.add().name = name
        output = tree.nodes.new("ShaderNodeOutputAOV")
        output.aov_name = name
        noise = tree.nodes.new("ShaderNodeTexNoise")
        noise.inputs["Scale"].default_value = 50 + 10 * index
        tree.links.new(noise.outputs["Color"], output.inputs["Color"])
    # With a subset of the artist's own, Temporal leaves a frame the samples of a plain render.
    scene.frame_end, scene.cycles.use_animated_seed, scene.cycles.use_sample_subset = 1, True, True
    return scene


def by_every_render(scene):
    scene.quell.enabled = True
    bpy.ops.render.render(animation=True)


def blended(scene):
    scene.quell.temporal = 1
    by_every_render(scene)


def by_the_button_twice(scene):
    for _ in range(2):
        bpy.ops.quell.denoise_render()


@pytest.mark.parametrize("road", [by_every_render, blended, by_the_button_twice])
@pytest.mark.parametrize("named", [[], list(COPIES)], ids=["beauty", "named"])
def test_every_pass_survives(scene, tmp_path, road, named):
    plain = renders.render(scene, tmp_path)[LAYER]
    scene.quell.passes = ",".join(named)
    road(scene)
    ours = renders.result(scene, tmp_path)[LAYER]
    assert ours.keys() - plain.keys() - {"Vector"} == {"Noisy Image", *map(COPIES.get, named)}
    for name in AOVS:
        np.testing.assert_array_equal(ours[COPIES[name] if name in named else name], plain[name])
        assert np.array_equal(ours[name], plain[name]) == (name not in named)


def test_with_subpixels_each_pass_is_filtered_from_its_own(scene, tmp_path):
    scene.quell.enabled, scene.quell.subpixels, scene.cycles.use_sample_subset = True, 2, False
    ours = renders.render(scene, tmp_path)[LAYER]
    scene.view_layers[0].aovs.remove(scene.view_layers[0].aovs["Noisy Mask"])
    renders.assert_same(renders.render(scene, tmp_path)[LAYER], ours, ["Mask"])
    assert not np.array_equal(ours["Mask"], ours["Noisy Mask"])


def test_copies_are_known_after_another_layer_is_rendered_again(scene, tmp_path):
    scene.view_layers.new("Other")
    scene.quell.passes = "Mask"
    bpy.ops.render.render()
    bpy.ops.quell.denoise_render()
    expected = renders.result(scene, tmp_path)[LAYER]
    bpy.ops.render.render(layer="Other")
    bpy.ops.quell.denoise_render()
    ours = renders.result(scene, tmp_path)[LAYER]
    assert ours.keys() == expected.keys()
    renders.assert_same(ours, expected)


def test_a_name_that_was_a_copys_may_become_an_aovs(scene, tmp_path):
    scene.quell.passes, scene.quell.enabled = "Mask", True
    bpy.ops.render.render()
    scene.view_layers[0].aovs.add().name = "Noisy 2 Mask"
    ours = renders.render(scene, tmp_path)[LAYER]
    assert ours["Noisy 3 Mask"][..., :3].any()
    assert not ours["Noisy 2 Mask"][..., :3].any()


def test_files_lose_only_quells_own_passes(scene, tmp_path):
    scene.quell.passes, scene.quell.save_extra_passes = "Mask", False
    by_every_render(scene)
    slim = renders.frames_in(tmp_path)[1]
    assert slim.keys() == {"Combined", *AOVS}

    renders.result(scene, tmp_path)
    flags = "--quality=fast", "--prefilter=fast", "--passes=Mask", "--drop=noisy,guides", "--again"
    assert main(["denoise", str(tmp_path / "result.exr"), *flags]) == 0
    again = read_passes(tmp_path / "denoised/result.exr")[LAYER]
    assert again.keys() == slim.keys()
    renders.assert_same(again, slim)
