"""The automatic render and the button give the core's pixels, however the scene is set up."""

from pathlib import Path

import bpy
import numpy as np
import pytest
from support import renders
from support.pictures import psnr

from denoise_core.passes.names import canonical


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


def test_light_passes_come_out_clean_and_add_up_in_every_layer_and_view(scene, tmp_path):
    renders.use_light_passes(scene)
    for change in (renders.add_second_layer, renders.use_stereo, renders.use_tiles):
        change(scene)
    scene.quell.passes = "all"
    plain = renders.render(scene, tmp_path)
    bpy.ops.quell.denoise_render()
    pressed = renders.result(scene, tmp_path)
    scene.quell.enabled = True
    automatic = renders.render(scene, tmp_path)

    for key, passes in automatic.items():
        renders.assert_same(pressed[key], passes)
    for view in "LR":
        noisy, ours = plain["ViewLayer", view], automatic["ViewLayer", view]
        renders.assert_same(ours, noisy, ["Depth", "Denoising Albedo", "Denoising Normal"])
        for name in "Combined_key", "Combined_sky":
            assert not np.array_equal(ours[name], noisy[name])
            np.testing.assert_array_equal(ours[f"Noisy {name}"], noisy[name])
        by = {canonical(name): image[..., :3] for name, image in ours.items()}
        lobes = [
            (by[f"{lobe}direct"] + by[f"{lobe}indirect"]) * by[f"{lobe}color"]
            for lobe in ("diffuse", "glossy")
        ]
        for parts in (
            [*lobes, by["emission"], by["environment"]],
            [by["combinedkey"], by["combinedsky"]],
        ):
            np.testing.assert_allclose(sum(parts), by["combined"], atol=1e-4)


def test_freestyle_strokes_and_burnt_in_text_are_drawn_once_and_not_denoised(scene, tmp_path):
    render = scene.render
    scene.quell.enabled = True
    bare = renders.render(scene, tmp_path)[renders.LAYER]["Combined"]
    render.use_freestyle = render.use_stamp = True
    render.use_stamp_date = render.use_stamp_render_time = render.use_stamp_memory = False
    render.stamp_font_size = 8
    automatic = renders.render(scene, tmp_path)[renders.LAYER]
    assert np.abs(automatic["Combined"] - bare).max() > 0.1

    scene.quell.enabled = False
    bpy.ops.render.render()
    for _ in range(2):
        bpy.ops.quell.denoise_render()
        renders.assert_same(renders.result(scene, tmp_path)[renders.LAYER], automatic)


@pytest.mark.parametrize("temporal", [0, 1])
def test_blenders_own_library_gives_the_same_frames(scene, quell, tmp_path, monkeypatch, temporal):
    renders.animate(scene, 2)
    scene.quell.enabled, scene.quell.temporal = True, temporal
    processor = len(quell("denoise_core.backends.selection.devices").list_devices()) - 1
    monkeypatch.setenv("QUELL_DEVICE", str(processor))
    frames = {}
    for backend in ("cpu", "oidn"):
        monkeypatch.setenv("QUELL_BACKEND", backend)
        scene.render.filepath = str(tmp_path / backend / "frame_")
        bpy.ops.render.render(animation=True)
        frames[backend] = renders.frames_in(tmp_path / backend)[2]["Combined"]
    assert psnr(frames["oidn"], frames["cpu"]) >= 80
    library = quell("denoise_core.backends.oidn.location").find_library()
    assert Path(library).is_relative_to(Path(bpy.utils.resource_path("LOCAL")).parent)
