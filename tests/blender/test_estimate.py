"""Estimate Samples, and applying its answer."""

import gc
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from support import renders


@pytest.fixture
def equal_error_samples(quell):
    return quell("operators.estimate.comparison").equal_error_samples


def engines():
    return sum(type(each).__name__ == "CyclesRender" for each in gc.get_objects())


def test_the_time_saved_is_less_what_subpixels_add(scene, quell, monkeypatch):
    comparison = quell("operators.estimate.comparison")

    def render_crop(copy, crop):
        """Set-up takes a second, and Quell half a second and a hundredth a pixel more."""
        ours = copy.quell.enabled * (0.5 + 0.01 * crop.side**2)
        return np.zeros(
            (1, 48, 48, 4), np.float32
        ), 1 + 0.001 * crop.side**2 * copy.cycles.samples + ours

    monkeypatch.setattr(comparison, "render_crop", render_crop)
    monkeypatch.setattr(comparison, "equal_error_samples", lambda *_: 16)
    scene.cycles.samples = 64
    found = []

    def run():
        found.extend((yield from comparison.compare(scene)))

    list(run())
    assert found == pytest.approx([16, 64 * 48 * (0.001 * 48 - 0.01) - 0.5])


@pytest.mark.parametrize(("samples", "runs"), [(16, 3), (64, 6)])
def test_the_time_counts_every_run_of_a_network(scene, quell, monkeypatch, samples, runs):
    """On a clock that ticks once for each."""
    comparison, runner = quell("operators.estimate.comparison"), quell("denoise_core.filter.runner")
    ticks = []
    clock = SimpleNamespace(perf_counter=lambda: len(ticks))
    monkeypatch.setattr(runner.Runner, "run", lambda *a: (ticks.append(1), a[4].fill(0)))
    for module in comparison, quell("operators.estimate.crops"):
        monkeypatch.setattr(module, "time", clock)
    scene.cycles.samples, scene.quell.subpixels, scene.quell.quality = samples, 2, "high"
    with comparison.working_copy(scene) as copy:
        assert np.polyval(comparison._extra_seconds(copy, 1), 48**2) == pytest.approx(runs)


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


@pytest.mark.once
def test_it_leaves_no_trace_and_one_more_press_applies_it(scene, tmp_path, capfd):
    scene.cycles.samples, scene.quell.subpixels, scene.quell.quality = 16, 2, "balanced"
    scene.cycles.denoising_quality, scene.cycles.denoising_prefilter = "BALANCED", "FAST"
    scene.cycles.use_adaptive_sampling = True
    before, settings, heard = renders.render(scene, tmp_path), renders.settings_of(scene), []
    assert not bpy.ops.quell.apply_estimate.poll()
    kept = engines()
    with renders.handling("render_complete", lambda *_: heard.append(1)):
        assert bpy.ops.quell.estimate_samples() == {"FINISHED"}
    assert not heard
    assert "Warning" not in capfd.readouterr().err
    assert engines() == kept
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
