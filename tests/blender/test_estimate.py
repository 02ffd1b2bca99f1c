"""Estimate Samples, and applying its answer."""

import bpy
import numpy as np
import pytest
from support import renders


@pytest.fixture
def equal_error_samples(quell):
    return quell("operators.estimate.comparison").equal_error_samples


def test_it_finds_where_the_errors_meet(equal_error_samples):
    trials, levels = [16, 32, 64], np.linspace(1, 3, 12)[:, None]
    excess = levels * (np.power(trials, -0.5) - 25**-0.5)
    assert equal_error_samples(trials, excess, 64) == pytest.approx(25)
    assert equal_error_samples(trials, excess + levels, 64) == 64


def test_it_does_not_trust_an_answer_that_hangs_on_one_crop(equal_error_samples):
    trials = [16, 32, 64]
    excess = np.tile(np.power(trials, -0.5) - 64**-0.5, (12, 1))
    excess[3] -= 1
    with pytest.raises(Exception, match="disagree"):
        equal_error_samples(trials, excess, 64)


def test_it_leaves_no_trace_and_one_more_press_applies_it(scene, tmp_path):
    scene.cycles.samples, scene.quell.subpixels, scene.quell.quality = 16, 2, "balanced"
    scene.cycles.denoising_quality, scene.cycles.denoising_prefilter = "BALANCED", "FAST"
    scene.cycles.use_adaptive_sampling = True
    before, settings, heard = renders.render(scene, tmp_path), renders.settings_of(scene), []
    assert not bpy.ops.quell.apply_estimate.poll()
    with renders.handling("render_complete", lambda *_: heard.append(1)):
        assert bpy.ops.quell.estimate_samples() == {"FINISHED"}
    assert not heard
    assert list(bpy.data.scenes) == [scene]
    assert renders.settings_of(scene) == settings
    renders.assert_same(renders.result(scene, tmp_path)[renders.LAYER], before[renders.LAYER])

    samples = scene.quell.estimated_samples
    assert samples in (4, 8, 12)
    bpy.ops.quell.apply_estimate()
    assert (scene.cycles.samples, scene.quell.enabled) == (samples, True)
    assert scene.cycles.adaptive_threshold == pytest.approx(0.01 * (16 / samples) ** 0.5)
    assert not bpy.ops.quell.apply_estimate.poll()


def test_it_leaves_out_a_layer_that_cycles_is_not_to_denoise(scene, quell):
    renders.add_second_layer(scene)
    scene.view_layers[1].cycles.use_denoising = False
    with quell("operators.estimate.crops").working_copy(scene) as copy:
        assert [layer.use for layer in copy.view_layers] == [True, False]
    scene.view_layers[0].cycles.use_denoising = False
    with pytest.raises(RuntimeError, match="turned off for every view layer"):
        bpy.ops.quell.estimate_samples()


def test_stopping_it_removes_the_working_copy(scene, quell):
    scene.cycles.samples = 16
    steps = quell("operators.estimate.comparison").compare(scene)
    assert next(steps) < next(steps)
    assert len(bpy.data.scenes) == 2
    steps.close()
    assert list(bpy.data.scenes) == [scene]


@pytest.mark.parametrize(
    ("name", "value", "cause"), [("samples", 1, "too few"), ("time_limit", 5, "Time Limit")]
)
def test_it_says_when_it_cannot_tell(scene, name, value, cause):
    setattr(scene.cycles, name, value)
    with pytest.raises(RuntimeError, match=f"cannot tell.*{cause}"):
        bpy.ops.quell.estimate_samples()
    assert scene.quell.estimated_samples == 0
