"""The automatic render and the button give the core's pixels, however the scene is set up."""

import bpy
import numpy as np
import pytest
from support import renders


@pytest.mark.parametrize("setup", renders.SETUPS)
def test_button_and_automatic_render_give_the_cores_pixels(scene, tmp_path, setup):
    setup(scene)
    plain = renders.render(scene, tmp_path)
    assert bpy.ops.quell.denoise_render() == {"FINISHED"}
    pressed = renders.result(scene, tmp_path)
    scene.quell.enabled = True
    automatic = renders.render(scene, tmp_path)

    window = renders.traced_window(scene)
    views = 2 if scene.render.use_multiview else 1
    assert len(plain) == len(pressed) == len(automatic) == len(scene.view_layers) * views
    for key, passes in plain.items():
        color = "Noisy Image" if scene.cycles.use_denoising else "Combined"
        expected = renders.denoised({n: p[window] for n, p in passes.items()}, scene, color)
        assert np.abs(expected - passes[color][window]).max() > 0.01
        for ours in pressed[key], automatic[key]:
            np.testing.assert_array_equal(ours["Combined"][window], expected)
            np.testing.assert_array_equal(ours["Noisy Image"], passes[color])
            renders.assert_same(ours, passes, passes.keys() - {"Combined"})
