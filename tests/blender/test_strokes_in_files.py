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
