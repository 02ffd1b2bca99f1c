"""A quick part of the gallery of awkward scenes: with its defaults, Quell is never the worse."""

import bpy
import numpy as np
import pytest
from support import renders

from benchmarks.gallery import comparison, scenes
from benchmarks.quality.renders import render, store_light_passes
from denoise_core import Denoiser
from denoise_core.files.passes import read_passes

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def _usual_preferences(quell):
    yield
    bpy.ops.wm.read_factory_settings()  # The scenes have changed the preferences.
    bpy.ops.preferences.addon_enable(module=comparison.ADDON)


@pytest.mark.parametrize(
    "name",
    [
        *("shadow_catcher", "shadow_on_photo", "textured_lamp", "wide_gamut", "holdout"),
        *("behind_glass", "bokeh", "thick_fog"),
    ],
)
def test_quell_is_as_good_as_blender(name, tmp_path):
    result = comparison.compare(tmp_path, getattr(scenes, name), samples=16, converged=128)
    assert min(result.gains) > -comparison.MOST_LOSS
    assert result.quell.light == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("name", "samples"), [("stars", 64), ("neon", 16)])
def test_emitters_finer_than_a_pixel_keep_their_light(name, samples, tmp_path):
    result = comparison.compare(tmp_path, getattr(scenes, name), samples, converged=samples * 2)
    assert result.quell.light == pytest.approx(1, abs=0.07)


def test_adaptive_sampling_keeps_most_of_the_light_of_faint_bokeh(tmp_path):
    scene = scenes.faint_bokeh()
    for lamp in (each for each in scene.objects if each.type == "MESH"):
        lamp.scale /= 2

    def light(samples):
        render(scene, tmp_path / "bokeh.exr", samples, (48, 32), denoise=scene.quell.enabled)
        return (read_passes(tmp_path / "bokeh.exr")[renders.LAYER]["Combined"][..., 0] - 0.02).sum()

    bpy.ops.preferences.addon_enable(module=comparison.ADDON)
    converged = light(2048)
    scene.cycles.use_adaptive_sampling = scene.quell.enabled = True
    assert light(4096) / converged > 0.65


def test_light_passes_do_not_spoil_an_emitter(tmp_path):
    def traced(samples, seed=0):
        scene = scenes.glowing_cube()
        store_light_passes(scene)
        render(scene, tmp_path / "cube.exr", samples, (64, 48), denoise=False, seed=seed)
        return dict(read_passes(tmp_path / "cube.exr")[renders.LAYER])

    converged = [np.array(traced(512, seed)["Combined"]) for seed in (0, 1)]
    noisy, denoiser = traced(64), Denoiser()
    beauty, everything = (
        comparison.score(denoiser.denoise_passes(noisy, select=each)["Combined"], *converged).color
        for each in ("beauty", "all")
    )
    assert everything <= beauty < comparison.score(noisy["Combined"], *converged).color
