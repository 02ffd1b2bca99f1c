"""`view_layer.quell`, and what goes into the files that a render saves."""

import json

import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.pictures import psnr
from support.renders import LAYER

from denoise_core.cli import main
from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes

SECOND = ("Second.Layer", "")
QUICK = ["--quality=fast", "--prefilter=fast"]


def by_every_render(scene, folder):
    scene.quell.enabled = True
    return renders.render(scene, folder)


def by_the_button(scene, folder):
    bpy.ops.render.render()
    bpy.ops.quell.denoise_render()
    return renders.result(scene, folder)


def by_denoise_sequence(scene, folder):
    scene.frame_end = 1
    bpy.ops.render.render(animation=True)
    bpy.ops.quell.denoise_sequence()
    return read_passes(folder / "denoised/frame_0001.exr")


def record(path):
    return json.loads(read_header(path).specs[0].get_string_attribute("quell/denoised") or "null")


@pytest.mark.parametrize("road", [by_every_render, by_the_button, by_denoise_sequence])
@pytest.mark.parametrize("unticked", ["quell", "cycles"])
def test_a_layer_is_left_alone_and_another_has_its_own_passes(scene, tmp_path, road, unticked):
    renders.use_light_passes(scene)
    renders.add_second_layer(scene)
    plain = renders.render(scene, tmp_path)
    first, second = scene.view_layers
    first.quell.passes = "key"
    second.quell.enabled, second.cycles.use_denoising = unticked != "quell", unticked != "cycles"
    ours = road(scene, tmp_path)
    assert ours[SECOND].keys() == plain[SECOND].keys()
    renders.assert_same(ours[SECOND], plain[SECOND])
    changed = {
        name for name, old in plain[LAYER].items() if not np.array_equal(ours[LAYER][name], old)
    }
    assert changed == {"Combined", "Combined_key"}


@pytest.mark.parametrize("mode", [{"subpixels": 2}, {"temporal": 1}], ids=str)
def test_a_layer_that_cycles_is_not_to_denoise_is_traced_as_it_is(scene, tmp_path, mode):
    renders.add_second_layer(scene)
    scene.view_layers[1].cycles.use_denoising, scene.frame_end = False, 1
    plain = renders.render(scene, tmp_path)[SECOND]
    for setting in {"enabled": True, **mode}.items():
        setattr(scene.quell, *setting)
    bpy.ops.render.render(animation=True)
    ours = read_passes(tmp_path / "frame_0001.exr")
    assert ("Noisy Image" in ours[LAYER], ours[SECOND].keys()) == (True, plain.keys())
    renders.assert_same(ours[SECOND], plain)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("how", ["pixels", "subpixels", "temporal", "stages"])
def test_a_tiled_layer_that_is_left_to_cycles_is_denoised_by_it(scene, tmp_path, how, persistent):
    renders.animate(scene, 1)
    renders.use_tiles(scene)
    scene.render.use_persistent_data, scene.cycles.use_denoising = persistent, True
    scene.view_layers.new("Middle").quell.enabled, scene.quell.enabled = False, True
    scene.view_layers.new("Last")
    scene.quell.subpixels, scene.quell.temporal = 1 + (how == "subpixels"), int(how == "temporal")
    scene.quell.traces = str(tmp_path / "traces")
    for scene.quell.stage in ["trace", "finish"] if how == "stages" else ["whole"]:
        bpy.ops.render.render(animation=True)
    layer = read_passes(tmp_path / "frame_0001.exr")["Middle", ""]
    expected = renders.denoised(layer, scene, "Noisy Image", quality="high", prefilter="accurate")
    assert psnr(layer["Combined"], expected) > 60


def test_the_layers_menu_follows_the_scene_until_it_is_set(scene, quell):
    layer, passes = scene.view_layers[0].quell, quell("operators.settings.options").layer_passes
    scene.quell.pass_menu = "all"
    for choice, value in (("scene", "all"), ("beauty", "beauty"), ("scene", "all")):
        layer.pass_menu = choice
        assert (layer.pass_menu, passes(scene)) == (choice, {"ViewLayer": value})


def test_a_layer_without_motion_blur_gets_its_vectors(scene, tmp_path):
    renders.animate(scene, 1)
    scene.quell.enabled, scene.quell.temporal = True, 1
    scene.render.use_motion_blur, scene.view_layers[0].use_motion_blur = True, False
    bpy.ops.render.render(animation=True)
    assert renders.frames_in(tmp_path)[1]["Vector"].any()


@pytest.mark.parametrize("road", [by_every_render, by_the_button])
def test_the_record_is_the_commands(scene, tmp_path, road):
    renders.add_second_layer(scene)
    renders.render(scene, tmp_path)
    assert record(tmp_path / "result.exr") is None
    assert main(["denoise", str(tmp_path / "result.exr"), *QUICK]) == 0
    road(scene, tmp_path)
    ours, commands = record(tmp_path / "result.exr"), record(tmp_path / "denoised/result.exr")
    assert ours["options"] == commands["options"]
    assert sorted(ours["replaced"]) == sorted(commands["replaced"])


def test_the_command_repeats_no_work_but_starts_again_from_noisy_passes(scene, tmp_path, capfd):
    def status(path, *flags):
        capfd.readouterr()
        main(["denoise", str(path), "--json", "-o", str(tmp_path / "out.exr"), *flags])
        return json.loads(capfd.readouterr().out)["status"]

    scene.quell.enabled = True
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Noisy Image"], tmp_path / "noisy")
    bpy.ops.render.render(write_still=True)
    frame, other = tmp_path / "frame_.exr", [*QUICK, "--strength=0.5"]
    assert [status(frame, *QUICK), status(frame, *other)] == ["skipped", "denoised"]
    assert status(next((tmp_path / "noisy").iterdir()), *QUICK) == "denoised"
    scene.quell.save_extra_passes = False
    bpy.ops.render.render(write_still=True)
    assert status(frame, *other) == "skipped"


@pytest.mark.parametrize("how", ["animation", "write_still"])
@pytest.mark.parametrize("name", ["shot010", "a_##_b.exr", "still.exr", "was.png", "v1.2"])
def test_extra_passes_stay_out_of_saved_files(scene, tmp_path, how, name):
    renders.add_second_layer(scene)
    scene.view_layers[0].use_pass_cryptomatte_object = True
    scene.view_layers[1].cycles.denoising_store_passes = True
    scene.quell.enabled, scene.frame_end = True, 1
    scene.cycles.use_adaptive_sampling, scene.quell.subpixels = True, 0
    scene.view_layers[1].cycles.pass_debug_sample_count = True
    scene.render.image_settings.color_depth, saved = "16", []
    for scene.quell.save_extra_passes in (True, False):
        scene.render.filepath = str(tmp_path / str(len(saved)) / name)
        bpy.ops.render.render(**{how: True})
        saved += (tmp_path / str(len(saved))).iterdir()
    whole, slim = map(read_passes, saved)
    guides = {"Denoising Albedo", "Denoising Normal"}
    assert whole[LAYER].keys() - slim[LAYER].keys() == {"Noisy Image", *guides}
    assert ["Debug Sample Count" in whole[key] for key in (LAYER, SECOND)] == [False, True]
    assert whole[SECOND].keys() - slim[SECOND].keys() == {"Noisy Image"}
    for key, passes in slim.items():
        renders.assert_same(whole[key], passes)
    fields = [{each.name for each in read_header(path).specs[0].extra_attribs} for path in saved]
    assert fields[0] == fields[1]
    assert "Noisy Image" in renders.result(scene, tmp_path)[LAYER]


@pytest.mark.parametrize(
    ("views", "how"),
    [("INDIVIDUAL", "animation"), ("INDIVIDUAL", "write_still"), ("MULTIVIEW", "animation")],
)
def test_a_stereo_frame_with_lossy_compression_is_slimmed_too(scene, tmp_path, views, how):
    settings, scene.render.use_multiview = scene.render.image_settings, True
    settings.views_format, settings.exr_codec, settings.color_depth = views, "DWAA", "16"
    scene.quell.enabled, scene.frame_end = True, 1
    for folder, scene.quell.save_extra_passes in (("whole", True), ("slim", False)):
        scene.render.filepath = f"{tmp_path}/{folder}/a.exr"
        bpy.ops.render.render(**{how: True})
    for whole in (tmp_path / "whole").iterdir():
        slim = tmp_path / "slim" / whole.name
        assert slim.stat().st_size < whole.stat().st_size
        for key, passes in read_passes(slim).items():
            assert list(passes) == ["Combined"]
            assert psnr(passes["Combined"], read_passes(whole)[key]["Combined"]) >= 60
