"""The picture that the Image Editor compares with. `use_compare.py` checks it on a screen."""

from importlib import import_module
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from support import renders, scenes

from denoise_core.files.encoding import linear_to_srgb


@pytest.fixture
def before(scene, quell):
    """Takes the numbers in the editor's menus."""
    scene.view_settings.view_transform = "Standard"

    def make(layer=0, number=0, against="NOISY"):
        pictures = quell("operators.render.compare").before_pictures()
        user = SimpleNamespace(multilayer_layer=layer, multilayer_pass=number, multilayer_view=0)
        space = SimpleNamespace(image_user=user, display_channels="COLOR_ALPHA")
        return pictures.make(scene, pictures.request(scene, space, against))

    return make


def assert_shows(picture, linear):
    shown = linear_to_srgb(linear[..., :3].clip(0, 1))
    np.testing.assert_allclose(picture.pixels[..., :3], shown, atol=2e-3)


@pytest.mark.parametrize("composited", [False, True])
def test_it_is_the_layer_and_the_pass_on_show(scene, quell, before, tmp_path, composited):
    renders.use_light_passes(scene)
    renders.add_second_layer(scene)
    renders.use_border(scene)
    if composited:
        scenes.compositor(scene)
    plain = renders.render(scene, tmp_path)
    scene.quell.passes, settings = "all", renders.settings_of(scene)
    bpy.ops.quell.denoise_render()
    menu = quell("operators.cycles.history").history().slot(scene).layers["ViewLayer"].passes
    scene.render.use_border = False
    assert_shows(before(composited + 1), plain["Second.Layer", ""]["Combined"])
    assert_shows(
        before(composited, menu.index("Combined_key")), plain[renders.LAYER]["Combined_key"]
    )
    depth = before(composited, menu.index("Depth"))
    assert (depth.pixels, depth.caption[:22]) == (None, "Depth was not denoised")
    assert ("before compositing" in before().caption) == composited
    scene.render.use_border = True
    assert renders.settings_of(scene) == settings


def test_a_kept_result_outlasts_the_next_settings(scene, before, tmp_path):
    scene.quell.enabled = True
    first = renders.render(scene, tmp_path)[renders.LAYER]["Combined"]
    assert "Keep Result" in before(against="KEPT").caption
    bpy.ops.quell.keep_result()
    scene.quell.strength = 0.25
    bpy.ops.quell.denoise_render()
    assert_shows(before(against="KEPT"), first)
    assert before(against="KEPT").caption == "Kept (fast, prefilter fast, strength 1)"


@pytest.mark.parametrize("prefilter", ["ACCURATE", "NONE"])
def test_blenders_denoiser_is_shown_on_request_and_only_for_its_render(
    scene, before, tmp_path, prefilter
):
    if not import_module("_cycles").with_openimagedenoise:
        pytest.skip("this Blender has no denoiser")
    scene.cycles.use_denoising, scene.cycles.denoising_prefilter = True, prefilter
    theirs = renders.render(scene, tmp_path)[renders.LAYER]["Combined"]
    scene.quell.enabled = True
    renders.render(scene, tmp_path)
    assert before(against="BLENDER").pixels is None
    bpy.ops.quell.run_blenders_denoiser()
    assert_shows(before(against="BLENDER"), theirs)
    scene.cycles.seed = 1
    renders.render(scene, tmp_path)
    assert "Press Run Blender's Denoiser" in before(against="BLENDER").caption
