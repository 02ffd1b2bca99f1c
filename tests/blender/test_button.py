"""`bpy.ops.quell.denoise_render()`."""

import re

import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.pictures import psnr
from support.renders import LAYER

from denoise_core.cli import main
from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes


def press(scene, folder):
    assert bpy.ops.quell.denoise_render() == {"FINISHED"}
    return renders.result(scene, folder)[LAYER]


@pytest.mark.parametrize(
    ("quality", "prefilter"), [("high", "accurate"), ("balanced", "fast"), ("fast", "none")]
)
def test_it_matches_blenders_denoise_node(scene, tmp_path, quality, prefilter):
    tree, layers, output = scenes.compositor(scene)
    node = tree.nodes.new("CompositorNodeDenoise")
    if bpy.app.version >= (5, 0):
        node.inputs["Quality"].default_value = quality.title()
        node.inputs["Prefilter"].default_value = prefilter.title()
    else:
        node.quality, node.prefilter = quality.upper(), prefilter.upper()
    for name in "Albedo", "Normal":
        tree.links.new(layers.outputs[f"Denoising {name}"], node.inputs[name])
    tree.links.new(layers.outputs["Image"], node.inputs["Image"])
    tree.links.new(node.outputs[0], output)
    blenders = renders.render(scene, tmp_path)["Composite", ""]["Combined"]

    scene.quell.quality, scene.quell.prefilter = quality, prefilter
    assert psnr(press(scene, tmp_path)["Combined"], blenders) >= 60


def test_a_second_press_starts_from_the_noisy_passes(scene, tmp_path):
    renders.use_light_passes(scene)
    plain = renders.render(scene, tmp_path)[LAYER]
    scene.quell.passes = "all"
    first = press(scene, tmp_path)
    assert not np.array_equal(first["Combined_key"], plain["Combined_key"])
    renders.assert_same(press(scene, tmp_path), first)

    scene.quell.passes, scene.quell.quality = "beauty", "balanced"
    third = press(scene, tmp_path)
    np.testing.assert_array_equal(third["Combined"], renders.denoised(plain, scene))
    renders.assert_same(third, plain, plain.keys() - {"Combined"})


def test_an_emptied_list_of_names_means_the_combined_picture(scene, tmp_path):
    scene.quell.passes = " "
    plain = renders.render(scene, tmp_path)[LAYER]
    np.testing.assert_array_equal(
        press(scene, tmp_path)["Combined"], renders.denoised(plain, scene)
    )


def test_cryptomatte_and_metadata_survive(scene, tmp_path):
    layer = scene.view_layers[0]
    layer.use_pass_cryptomatte_object = layer.use_pass_z = layer.use_pass_uv = True
    scene.render.use_stamp_note, scene.render.stamp_note_text = True, "Take 3"

    def header():
        specs = read_header(tmp_path / "result.exr").specs
        channels = sorted(name for spec in specs for name in spec.channelnames)
        fields = {each.name: each.value for each in specs[0].extra_attribs}
        return [c for c in channels if "Noisy" not in c], {
            k: v for k, v in fields.items() if not k.startswith(("oiio:", "quell/"))
        }

    plain, before = renders.render(scene, tmp_path)[LAYER], header()
    assert any(key.endswith("/manifest") for key in before[1])
    # What the scene asks for now does not take anything away from the render.
    layer.use_pass_cryptomatte_object = layer.use_pass_uv = False
    scene.render.stamp_note_text = "Take 4"
    renders.assert_same(press(scene, tmp_path), plain, plain.keys() - {"Combined"})
    assert header() == before


def test_the_compositor_runs_again_for_the_frame_that_was_rendered(scene, tmp_path):
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "out")
    scene.frame_current = 7
    bpy.ops.render.render()
    (written,) = (tmp_path / "out").iterdir()
    scene.frame_current = 9
    ours = press(scene, tmp_path)["Combined"]
    assert scene.frame_current == 9
    assert list((tmp_path / "out").iterdir()) == [written]
    np.testing.assert_array_equal(scenes.pixels(written), ours)


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF", "FFMPEG"])
def test_the_scenes_settings_stay_as_they_were(scene, file_format):
    settings = scene.render.image_settings
    if bpy.app.version >= (5, 0):
        settings.media_type = "VIDEO" if file_format == "FFMPEG" else "IMAGE"
    settings.file_format, settings.color_mode = file_format, "BW"
    settings.exr_codec = "DWAA"
    scene.render.use_persistent_data = True
    bpy.ops.render.render()
    before = renders.settings_of(scene)
    assert bpy.ops.quell.denoise_render() == {"FINISHED"}
    assert renders.settings_of(scene) == before


def test_a_compositor_that_ignores_the_render_does_not_lose_it(scene, tmp_path):
    plain = renders.render(scene, tmp_path)[LAYER]
    tree, layers, _ = scenes.compositor(scene)
    tree.nodes.remove(layers)
    ours = press(scene, tmp_path)["Combined"]
    np.testing.assert_array_equal(ours, renders.denoised(plain, scene))


def test_a_render_from_before_quell_was_enabled_has_no_guides(scene, quell, tmp_path, capfd):
    quell().unregister()
    try:
        plain = renders.render(scene, tmp_path)[LAYER]
    finally:
        quell().register()
    assert list(plain) == ["Combined"]
    first = press(scene, tmp_path)["Combined"]
    assert "no albedo and normal" in "".join(capfd.readouterr())
    assert not np.array_equal(first, plain["Combined"])
    np.testing.assert_array_equal(press(scene, tmp_path)["Combined"], first)


def test_it_reports_the_back_end_and_the_time(scene, capfd):
    bpy.ops.render.render()
    bpy.ops.quell.denoise_render()
    assert re.search(r"Denoised with \w+ in \d+\.\d\d s", "".join(capfd.readouterr()))


def test_it_denoises_the_slot_that_is_showing_and_no_other(scene, tmp_path):
    first = renders.render(scene, tmp_path)[LAYER]
    slots = bpy.data.images["Render Result"].render_slots
    slots.active_index, scene.cycles.seed = 1, 5
    second = renders.render(scene, tmp_path)[LAYER]
    slots.active_index = 0
    np.testing.assert_array_equal(
        press(scene, tmp_path)["Combined"], renders.denoised(first, scene)
    )
    slots.active_index = 1
    renders.assert_same(renders.result(scene, tmp_path)[LAYER], second)


def test_it_keeps_the_other_layer_after_one_was_rendered_again(scene, tmp_path):
    renders.add_second_layer(scene)
    plain = renders.render(scene, tmp_path)
    scene.quell.enabled = True
    bpy.ops.render.render(layer="ViewLayer")
    bpy.ops.quell.denoise_render()
    ours = renders.result(scene, tmp_path)
    for key, passes in plain.items():
        np.testing.assert_array_equal(ours[key]["Combined"], renders.denoised(passes, scene))


def move_border(scene):
    renders.use_border(scene)
    scene.render.border_min_x, scene.render.border_max_x = 0.05, 0.5


def remove_border(scene):
    scene.render.use_border = False


@pytest.mark.parametrize(
    ("first", "then", "is_remembered"),
    [
        (remove_border, renders.use_border, True),
        (remove_border, renders.use_border, False),
        (renders.use_border, move_border, True),
        (renders.use_border, remove_border, True),
        (renders.use_cropped_border, move_border, True),
        (renders.use_cropped_border, remove_border, True),
    ],
)
def test_the_region_is_that_of_the_render(scene, quell, tmp_path, first, then, is_remembered):
    first(scene)
    bpy.ops.render.render()
    expected = press(scene, tmp_path)
    bpy.ops.render.render()
    if not is_remembered:  # As for a render from before the add-on was enabled.
        quell("operators.cycles.history").history().forget(scene)
    then(scene)
    settings = renders.settings_of(scene)
    for _ in range(2):
        renders.assert_same(press(scene, tmp_path), expected)
    assert renders.settings_of(scene) == settings


def test_without_a_render_it_says_so(scene):
    with pytest.raises(RuntimeError, match=r"^Error: There is no render"):
        bpy.ops.quell.denoise_render()


def test_a_render_from_another_engine_is_refused(scene, tmp_path):
    class Flat(bpy.types.RenderEngine):
        bl_idname, bl_label = "FLAT", "Flat"

        def render(self, depsgraph):
            tile = self.begin_result(0, 0, 64, 48)
            tile.layers[0].passes[0].rect.foreach_set(np.full(64 * 48 * 4, 0.5, np.float32))
            self.end_result(tile)

    bpy.utils.register_class(Flat)
    try:
        scene.render.engine, scene.quell.enabled = "FLAT", True
        bpy.ops.render.render()
    finally:
        scene.render.engine = "CYCLES"
        bpy.utils.unregister_class(Flat)
    with pytest.raises(RuntimeError, match=r"^Error: This render did not come from Cycles"):
        bpy.ops.quell.denoise_render()
    passes = renders.result(scene, tmp_path)[LAYER]
    assert list(passes) == ["Combined"]
    assert (passes["Combined"] == 0.5).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scene: setattr(scene.render, "resolution_percentage", 50), "resolution"),
        (lambda scene: setattr(scene.view_layers[0], "name", "Other"), '"ViewLayer" has been'),
        (lambda scene: setattr(scene.quell, "passes", "Nonsense"), "Nonsense"),
        (lambda scene: bpy.data.objects.remove(scene.camera), "camera"),
        (renders.use_stereo, "stereo"),
    ],
)
def test_a_refusal_leaves_the_render_as_it_was(scene, tmp_path, change, message):
    plain = renders.render(scene, tmp_path)[LAYER]
    change(scene)
    with pytest.raises(RuntimeError, match=f"^Error: (?!Python).*{message}"):
        bpy.ops.quell.denoise_render()
    after = scenes.saved_render(scene, tmp_path / "after.exr")[LAYER]
    assert after.keys() == plain.keys()
    renders.assert_same(after, plain)


def test_the_command_line_gives_the_same_pixels_from_the_saved_file(scene, quell, tmp_path):
    renders.use_light_passes(scene)
    renders.use_panorama(scene)
    renders.use_transparent_film(scene)
    scene.quell.passes, scene.quell.alpha, scene.quell.strength = "all", "denoise", 0.75
    options = quell("operators.settings.options").scene_settings(scene)
    flags = [f"--{name}={value}" for name, value in options.items()]

    def command_line():
        assert main(["denoise", str(saved), "-o", str(tmp_path / "out.exr"), *flags]) == 0
        return read_passes(tmp_path / "out.exr")[LAYER]

    saved = tmp_path / "result.exr"
    plain = renders.render(scene, tmp_path)[LAYER]
    expected = command_line()
    renders.assert_same(press(scene, tmp_path), expected)
    scene.quell.enabled = True
    renders.assert_same(renders.render(scene, tmp_path)[LAYER], expected)
    renders.assert_same(command_line(), expected)  # From a file that is denoised already.
    assert not np.array_equal(expected["Combined"][..., 3], plain["Combined"][..., 3])

    scene.quell.enabled, scene.render.image_settings.color_depth = False, "16"
    renders.render(scene, tmp_path)
    assert psnr(command_line()["Combined"], expected["Combined"]) >= 70


@pytest.mark.parametrize("operator", ["denoise_render", "update_nodes"])
def test_a_second_scene_of_the_compositor_is_not_traced_again(
    scene, tmp_path, monkeypatch, operator
):
    other = scene.copy()
    other.cycles.seed, other.render.resolution_x = 5, 200
    renders.use_border(scene)
    tree, layers, output = scenes.compositor(scene)
    foreign = tree.nodes.new("CompositorNodeRLayers")
    foreign.scene = other
    tree.links.new(foreign.outputs["Image"], output)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "own")
    composite = renders.render(scene, tmp_path)["Composite", ""]["Combined"]
    monkeypatch.delattr("cycles.engine.render")
    getattr(bpy.ops.quell, operator)()
    assert composite.any()
    np.testing.assert_array_equal(
        renders.result(scene, tmp_path)["Composite", ""]["Combined"], composite
    )


@pytest.mark.parametrize("road", ["every render", "button", "node"])
def test_each_road_gives_the_picture_of_cycles_own_denoiser(scene, tmp_path, road):
    scene.cycles.use_denoising, scene.render.compositor_device = True, "CPU"
    scene.quell.quality, scene.quell.prefilter = "high", "accurate"
    blenders = renders.render(scene, tmp_path)[LAYER]["Combined"]
    scene.cycles.use_denoising, scene.quell.enabled = False, road == "every render"
    if road == "node":
        bpy.ops.quell.add_node()
    layers = renders.render(scene, tmp_path)
    ours = (
        press(scene, tmp_path) if road == "button" else layers.get(("Composite", ""), layers[LAYER])
    )
    assert psnr(ours["Combined"], blenders) >= 60
