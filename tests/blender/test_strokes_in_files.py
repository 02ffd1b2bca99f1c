"""`quell denoise` keeps what Blender has drawn over a render, whatever has denoised that before."""

import bpy
import numpy as np
import pytest
from support import renders
from support.files import quick
from support.pictures import psnr
from support.renders import LAYER

from denoise_core.files.passes import read_passes


def add_freestyle(scene):
    scene.render.use_freestyle = True


def add_freestyle_on_transparent_film(scene):
    scene.render.use_freestyle = scene.render.film_transparent = True
    bpy.data.objects["Plane"].hide_render = True


def add_text(scene):
    render = scene.render
    render.use_stamp, render.stamp_font_size = True, 8
    render.use_stamp_date = render.use_stamp_render_time = render.use_stamp_memory = False


def by_the_command(scene, folder, denoiser):
    scene.cycles.use_denoising, scene.quell.enabled = denoiser == "cycles", denoiser == "quell"
    renders.render(scene, folder)
    quick(folder / "result.exr", "--again")
    return read_passes(folder / "denoised/result.exr")[LAYER]


@pytest.mark.parametrize(
    ("draw", "denoiser"),
    [
        (add_freestyle, "none"),
        (add_freestyle, "cycles"),
        (add_freestyle_on_transparent_film, "quell"),
        (renders.add_pencil_stroke, "none"),
        (add_text, "none"),
        (add_text, "quell"),
    ],
)
def test_strokes_stay_and_the_rest_is_clean(scene, tmp_path, draw, denoiser):
    scene.render.resolution_percentage, scene.quell.enabled = 200, True
    draw(scene)
    drawn = renders.render(scene, tmp_path)[LAYER]
    bare = renders.denoised(drawn, scene, "Noisy Image")
    ours = by_the_command(scene, tmp_path, denoiser)["Combined"]
    strokes = np.abs(drawn["Combined"] - bare).max(axis=2) > 0.02
    misses = [np.abs(each - drawn["Combined"])[strokes].mean() for each in (ours, bare)]
    assert misses[0] < 0.05 * misses[1]
    assert psnr(ours, drawn["Combined"]) > psnr(drawn["Noisy Image"], bare) + 6


@pytest.mark.parametrize(("denoiser", "strength"), [("cycles", 1), ("quell", 0.5), ("quell", 0)])
def test_without_strokes_nothing_of_the_old_picture_stays(scene, tmp_path, denoiser, strength):
    scene.cycles.denoising_input_passes, scene.quell.strength = "RGB", strength
    renders.use_shadow_catcher(scene)
    ours = by_the_command(scene, tmp_path, denoiser)
    np.testing.assert_allclose(
        ours["Combined"], renders.denoised(ours, scene, "Noisy Image"), atol=2e-3
    )


def add_fireflies(scene, strength):
    """A tiny lamp that only bounces find."""
    scene.cycles.samples, scene.cycles.sample_clamp_indirect = 8, 0
    material = bpy.data.materials.new("Lamp")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    material.cycles.emission_sampling = "NONE"
    material.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"].default_value = strength
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.1, location=(3, -3, 5))
    bpy.context.object.data.materials.append(material)


def add_bright_pencil_stroke(scene):
    renders.add_pencil_stroke(scene)
    for material in bpy.context.object.data.materials:
        material.grease_pencil.fill_color = 1, 0.9, 0.8, 1


@pytest.mark.parametrize("depth", ["16", "32"])
@pytest.mark.parametrize("strength", [3e4, 3e5, 3e7])
def test_the_smear_of_fireflies_is_no_stroke(scene, tmp_path, strength, depth):
    scene.render.resolution_percentage, scene.render.image_settings.color_depth = 200, depth
    add_fireflies(scene, strength)
    ours = by_the_command(scene, tmp_path, "cycles")
    theirs = read_passes(tmp_path / "result.exr")[LAYER]["Combined"]
    bare = renders.denoised(ours, scene, "Noisy Image")
    assert np.median(theirs[:40, :, :3]) > 1.1 * np.median(bare[:40, :, :3])
    np.testing.assert_allclose(ours["Combined"], bare, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("draw", [add_freestyle, add_text, add_bright_pencil_stroke])
def test_among_fireflies_strokes_stay_and_the_smear_goes(scene, tmp_path, draw):
    scene.render.resolution_percentage, scene.cycles.use_denoising = 200, True
    add_fireflies(scene, 3e5)
    smeared = renders.render(scene, tmp_path)[LAYER]["Combined"]
    draw(scene)
    ours = by_the_command(scene, tmp_path, "cycles")
    drawn = read_passes(tmp_path / "result.exr")[LAYER]["Combined"]
    bare = renders.denoised(ours, scene, "Noisy Image")

    def differ(first, second, limit):
        return np.abs(first - second).max(axis=2) > limit

    strokes = differ(drawn, smeared, 0.1) & differ(drawn, bare, 0.1)
    smear = ~differ(drawn, smeared, 0.001) & differ(smeared, bare, 0.05)
    assert differ(ours["Combined"], drawn, 0.01)[strokes].mean() < 0.03
    assert differ(ours["Combined"], bare, 0.01)[smear].mean() < 0.25
