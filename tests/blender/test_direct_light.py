"""From 32 samples, Quell traces direct light for itself and denoises it apart from the rest."""

import bpy
import numpy as np
import pytest
from support import nodes, renders, scenes
from support.renders import LAYER

from denoise_core.passes.names import canonical


@pytest.fixture
def scene(scene):
    scene.quell.enabled, scene.quell.subpixels, scene.quell.passes = True, 2, "all"
    scene.cycles.samples, scene.frame_end = 32, 1
    scene.render.resolution_x, scene.render.resolution_y = 48, 32
    return scene


def diffuse_passes(passes):
    return {canonical(name) for name in passes if "diff" in name.lower()}


def test_the_picture_is_the_same_whether_or_not_the_artist_asks_for_those_passes(scene, tmp_path):
    scene.quell.passes = "beauty"
    unasked = renders.render(scene, tmp_path)[LAYER]
    scene.view_layers[0].use_pass_diffuse_direct = True
    scene.view_layers[0].use_pass_diffuse_color = True
    asked = renders.render(scene, tmp_path)[LAYER]
    assert diffuse_passes(unasked) == {"diffusedirect", "diffusecolor"}
    renders.assert_same(unasked, asked)


@pytest.mark.parametrize(("samples", "temporal"), [(28, 0), (32, 1)])
def test_it_is_left_out_with_few_samples_and_with_temporal(scene, tmp_path, samples, temporal):
    scene.cycles.samples, scene.quell.temporal = samples, temporal
    assert not diffuse_passes(renders.render(scene, tmp_path)[LAYER])


def test_saved_frames_and_denoising_keep_to_the_artists_passes(scene, tmp_path):
    scene.view_layers[0].use_pass_diffuse_indirect = True
    scene.view_layers[0].use_pass_diffuse_color = True
    renders.render(scene, tmp_path)
    bpy.ops.render.render(animation=True)
    saved = diffuse_passes(renders.frames_in(tmp_path)[1])
    assert {name for name in saved if "noisy" not in name} == {"diffuseindirect", "diffusecolor"}
    assert len(saved) == 4  # Both are denoised, and so have a noisy copy.


def test_the_node_and_the_button_give_the_same_picture(scene, tmp_path):
    scene.view_layers[0].update_render_passes()
    tree, layers, output = scenes.compositor(scene)
    tree.links.new(nodes.add_node(tree, layers.outputs["Noisy Image"], layers).outputs[0], output)
    rendered = renders.render(scene, tmp_path)
    picture = np.array(rendered[LAYER]["Combined"])
    nodes.assert_same(rendered["Composite", ""]["Combined"][..., :3], picture[..., :3], 1e-5)
    bpy.ops.quell.denoise_render()
    np.testing.assert_array_equal(renders.result(scene, tmp_path)[LAYER]["Combined"], picture)


def test_the_compositor_is_offered_no_socket_for_them(scene):
    _, layers, _ = scenes.compositor(scene)
    scene.view_layers[0].update_render_passes()
    offered = [each.name for each in layers.outputs if each.enabled]
    assert "Noisy Image" in offered
    assert not diffuse_passes(offered)
