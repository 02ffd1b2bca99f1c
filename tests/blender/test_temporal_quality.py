"""Small versions of the benchmark's shots: what neighbours must give, and must not spoil."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from benchmarks.animation import shots
from benchmarks.animation.footage import SAMPLES, denoised, rendered
from benchmarks.animation.traces import RADIUS, as_frames, trace
from benchmarks.blender_host import ADDON
from benchmarks.quality import scenes
from benchmarks.quality.kit import animate
from benchmarks.quality.measures import (
    change_kept,
    light_kept,
    rms,
    small_light,
    tone_map,
    worst_patch,
)

pytestmark = pytest.mark.once

WIDTH, HEIGHT = 96, 64


@pytest.fixture(autouse=True)
def _usual_preferences(quell):
    yield
    bpy.ops.wm.read_factory_settings()  # The scenes have changed the preferences.
    bpy.ops.preferences.addon_enable(module=ADDON)


def small(scene):
    scene.render.resolution_x, scene.render.resolution_y = WIDTH, HEIGHT
    return scene


def through_quell(scene, numbers, subpixels):
    return denoised(as_frames(trace(scene, numbers, SAMPLES, subpixels)), RADIUS, RADIUS)


def test_still_glass_does_not_twinkle(tmp_path):
    scene = small(shots.still_glass())
    scene.cycles.use_animated_seed = True
    theirs = rendered(scene, tmp_path / "frame.exr", (3, 4), SAMPLES, denoise=True)
    ours = through_quell(scene, (3, 4), subpixels=0)
    assert rms(np.diff(tone_map(ours), axis=0)) < 0.02 * rms(np.diff(tone_map(theirs), axis=0))


def test_a_lamp_that_is_keyed_up_for_one_frame_keeps_its_step():
    scene = small(shots.local_light("lamp", (1, 1, 1, 1, 1.2, 1, 1, 1), moves=False))
    keyed = as_frames(trace(scene, [4], SAMPLES, subpixels=0))
    bpy.data.lights["local"].animation_data_clear()
    bpy.data.lights["local"].energy /= 1.2
    steady = as_frames(trace(scene, [4], SAMPLES, subpixels=0))
    step = (keyed[RADIUS].noisy("Combined") - steady[RADIUS].noisy("Combined"))[None]

    def kept(**changes):
        shots = ([replace(frame, **changes) for frame in each] for each in (keyed, steady))
        return light_kept(np.subtract(*(denoised(each, RADIUS, RADIUS) for each in shots)), step)

    assert kept() == pytest.approx(1, abs=0.1)
    assert kept(shared_sample=None) == pytest.approx(1, abs=0.1)


def test_a_locked_off_set_hardly_changes_beside_what_moves(tmp_path):
    scene, still = small(scenes.interior()), np.s_[:, :, : WIDTH // 2]
    animate(scene.objects["Ball"], "rotation_euler", {0: (0, 0, 0), 8: (0, 3, 0)})
    scene.cycles.use_animated_seed = True
    theirs = rendered(scene, tmp_path / "frame.exr", (3, 4), SAMPLES, denoise=True)
    ours = through_quell(scene, (3, 4, 5), subpixels=1)
    changes = [rms(each) for each in np.diff(tone_map(ours[still]), axis=0)]
    assert max(changes) < 0.1 * rms(np.diff(tone_map(theirs[still]), axis=0))


@pytest.mark.parametrize(("speed", "blur", "subpixels"), [(2, False, 1), (6, True, 0)])
def test_flying_sparks_keep_their_light(speed, blur, subpixels, tmp_path):
    scene, path = small(shots.flying_sparks(speed, blur)), tmp_path / "frame.exr"
    (reference,) = rendered(scene, path, [3], 64, denoise=False)
    (theirs,) = rendered(scene, path, [3], SAMPLES, denoise=True)
    (ours,) = through_quell(scene, [3], subpixels)
    assert small_light(ours, reference) > 0.9 * small_light(theirs, reference)


@pytest.mark.parametrize(
    ("build", "subpixels"), [(shots.flies, 1), (shots.flies, 0), (shots.embers, 0)]
)
def test_dim_specks_that_fly_keep_their_contrast(build, subpixels, tmp_path):
    scene, path = small(build()), tmp_path / "frame.exr"
    references = rendered(scene, path, (3, 4), 64, denoise=False)
    theirs = rendered(scene, path, (3, 4), SAMPLES, denoise=True)
    ours = through_quell(scene, (3, 4), subpixels)
    assert change_kept(ours, references) > 0.9 * change_kept(theirs, references)


@pytest.mark.parametrize("build", [shots.moving_light, shots.events])
def test_changing_light_leaves_no_patch_worse_than_the_frame_alone(build, tmp_path):
    scene, path = small(build()), tmp_path / "frame.exr"
    references = [rendered(scene, path, [4], 64, denoise=False, seed=n)[0] for n in (0, 1)]
    traced = as_frames(trace(scene, [4], SAMPLES, subpixels=1))
    ours, alone = (denoised(traced, radius, RADIUS)[0] for radius in (RADIUS, 0))
    assert worst_patch(ours, alone, *references)[1] > -0.5
