"""A render in subpixels is the scene's own picture, with less error."""

import json
import shutil
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from support import drawn_scenes, nodes, renders, scenes
from support.files import unnamed_bytes
from support.pictures import psnr
from support.renders import LAYER

from denoise_core.files.image import read_header
from denoise_core.passes.names import canonical, direct_light


@pytest.fixture
def scene(scene):
    scene.quell.enabled, scene.quell.subpixels, scene.cycles.samples = True, 2, 8
    return scene


def by_meaning(passes):
    return {canonical(name): image for name, image in passes.items()}


def both(scene, folder):
    """Without subpixels and with."""
    count, scene.quell.subpixels = scene.quell.subpixels, 1
    whole = renders.render(scene, folder)
    scene.quell.subpixels = count
    return whole, renders.render(scene, folder)


def glow_in_checks(scene):
    """Sharp edges everywhere, and no noise but that of the pixel filter."""
    glow = bpy.data.materials.new("Checks")
    if not glow.node_tree:
        glow.use_nodes = True
    shaders, links = glow.node_tree.nodes, glow.node_tree.links
    checks = shaders.new("ShaderNodeTexChecker")
    checks.inputs["Scale"].default_value = 7
    links.new(checks.outputs["Color"], shaders["Material Output"].inputs["Surface"])
    for name in "Cube", "Plane":
        bpy.data.objects[name].data.materials.clear()
        bpy.data.objects[name].data.materials.append(glow)
    glow.cycles.emission_sampling = "NONE"
    scene.cycles.samples = 288


def as_it_is(scene):
    pass


def use_three(scene):
    scene.quell.subpixels = 3


def use_four(scene):
    scene.quell.subpixels = 4


def use_orthographic(scene):
    scene.camera.data.type = "ORTHO"


def use_portrait_with_wide_pixels(scene):
    scene.render.resolution_x, scene.render.pixel_aspect_x = 20, 2


def use_vertical_fit(scene):
    scene.camera.data.sensor_fit = "VERTICAL"


def use_fisheye(scene):
    renders.use_panorama(scene)
    scene.camera.data.panorama_type = "FISHEYE_EQUISOLID"


def use_gaussian(scene):
    scene.cycles.pixel_filter_type, scene.cycles.filter_width = "GAUSSIAN", 2.5


def use_blur_with_moving_shift(scene):
    scene.render.use_motion_blur = True
    scene.camera.data.driver_add("shift_x").driver.expression = "frame / 20"
    scene.camera.driver_add("location", 2).driver.expression = "4 + frame / 4"
    scene.frame_set(1)


def use_blur_at_a_cut(scene):
    scene.render.use_motion_blur = True
    renders.animate(scene, 3)
    renders.add_cut(scene, 2)
    scene.frame_set(2)


@pytest.mark.parametrize(
    "setup",
    [
        *(
            as_it_is,
            use_three,
            use_four,
            use_orthographic,
            use_portrait_with_wide_pixels,
            use_vertical_fit,
        ),
        *(renders.use_panorama, use_fisheye, use_gaussian, use_blur_with_moving_shift),
        *(use_blur_at_a_cut, renders.use_cropped_border, renders.use_everything),
    ],
)
def test_converged_it_is_as_bright_as_sharp_and_in_the_same_place(scene, tmp_path, setup):
    glow_in_checks(scene)
    setup(scene)
    if len(scene.view_layers) > 1:
        scene.view_layers[1].samples, bpy.data.objects["Plane"].is_shadow_catcher = 0, False
    before = renders.settings_of(scene), scene.camera.data.shift_x, scene.camera.data.shift_y
    whole, split = both(scene, tmp_path)
    assert before == (
        renders.settings_of(scene),
        scene.camera.data.shift_x,
        scene.camera.data.shift_y,
    )
    for key, passes in whole.items():
        theirs, ours = (each["Noisy Image"][1:-1, 1:-1, :3] for each in (passes, split[key]))
        assert not np.array_equal(ours, theirs)
        assert ours.mean() == pytest.approx(theirs.mean(), rel=0.005)
        assert psnr(ours, theirs) > 36
        for axis in 0, 1:
            slopes = [np.diff(each, axis=axis).std() for each in (ours, theirs)]
            assert slopes[0] == pytest.approx(slopes[1], rel=0.05)


def test_rare_light_that_adaptive_sampling_loses_comes_back(scene, tmp_path):
    """Of a small lamp that only a stray ray finds."""
    glow_in_checks(scene)
    lamp = bpy.data.objects["Cube"]
    lamp.location, lamp.scale, lamp.visible_camera = (0, 0, 4), (0.2,) * 3, False
    checks = bpy.data.materials["Checks"].node_tree.nodes["Checker Texture"]
    checks.inputs["Color1"].default_value = checks.inputs["Color2"].default_value = 8, 8, 8, 1
    bpy.data.objects["Plane"].data.materials.clear()
    bpy.data.objects["Light"].data.energy, scene.cycles.samples = 0, 384
    even = renders.render(scene, tmp_path)[LAYER]["Combined"][..., :3].mean()
    scene.cycles.use_adaptive_sampling, scene.cycles.adaptive_threshold = True, 0.02
    scene.view_layers[0].update_render_passes()
    tree, layers, output = scenes.compositor(scene)
    tree.links.new(nodes.add_node(tree, layers.outputs["Noisy Image"], layers).outputs[0], output)
    saved = renders.render(scene, tmp_path)
    assert saved[LAYER]["Noisy Image"][..., :3].mean() < 0.95 * even
    for key in LAYER, ("Composite", ""):
        assert saved[key]["Combined"][..., :3].mean() == pytest.approx(even, rel=0.025)


def test_a_subpixel_that_may_stop_early_starts_at_a_block_of_the_sequence(scene, quell):
    scene.cycles.samples, scene.cycles.use_adaptive_sampling = 4096, True
    sampling, layer = quell("operators.render.sampling"), scene.view_layers[0]
    for frame, index in product(range(3), range(9)):
        share = sampling.trace_settings(scene, layer, 3, index)
        turn = sampling.settings_for_frame(scene, layer, 1, frame, share)
        assert (turn["sample_offset"], turn["sample_subset_length"]) == (
            512 * (9 * frame + index),
            455,
        )
        # Cycles multiplies it by the root of the subset's share.
        assert turn["adaptive_threshold"] * (455 / turn["samples"]) ** 0.5 == pytest.approx(0.03)


def test_it_comes_closer_to_the_converged_picture(scene, tmp_path):
    glow_in_checks(scene)
    reference = both(scene, tmp_path)[0][LAYER]["Noisy Image"]
    scene.cycles.samples, scene.cycles.seed, scene.quell.quality = 4, 1, "balanced"
    whole, split = (psnr(each[LAYER]["Combined"], reference) for each in both(scene, tmp_path))
    assert split > whole + 1


@pytest.mark.parametrize("setup", [as_it_is, renders.use_persistent_data, renders.use_tiles])
def test_each_subpixel_has_noise_of_its_own(scene, quell, setup):
    setup(scene)
    for _ in range(2):
        bpy.ops.render.render()
        kept = quell("operators.cycles.history").history().slot(scene).subpixels["ViewLayer", ""]
        floor = kept.passes["Combined"][:20, :, 1]
        grains = [np.diff(floor[y::2, x::2]).ravel() for y in (0, 1) for x in (0, 1)]
        assert np.triu(np.corrcoef(grains), 1).max() < 0.5


def test_every_pass_is_right(scene, tmp_path):
    renders.use_light_passes(scene)
    renders.animate(scene, 3)
    layer = scene.view_layers[0]
    layer.use_pass_cryptomatte_object = layer.use_pass_object_index = layer.use_pass_vector = True
    bpy.data.objects["Cube"].pass_index = 7
    scene.render.film_transparent = True
    scene.cycles.samples, scene.quell.passes = 64, "all"
    whole, ours = (by_meaning(each[LAYER]) for each in both(scene, tmp_path))

    lobes = (
        (ours[f"{lobe}direct"] + ours[f"{lobe}indirect"]) * ours[f"{lobe}color"]
        for lobe in ("diffuse", "glossy")
    )
    np.testing.assert_allclose(sum(lobes)[..., :3], ours["combined"][..., :3], 1e-3, 1e-4)
    assert np.abs(ours["combined"][..., 3] - whole["combined"][..., 3]).max() < 0.1
    assert set(np.unique(ours.get("indexob", ours.get("objectindex")))) == {0, 7}
    assert not ((ours["depth"] > 30) & (ours["depth"] < 1e9)).any()
    assert np.abs(ours["vector"]).max() == pytest.approx(np.abs(whole["vector"]).max(), rel=0.05)
    ranks, theirs = ours["cryptoobject00"], whole["cryptoobject00"]
    assert set(np.unique(ranks[..., ::2])) == set(np.unique(theirs[..., ::2]))
    assert (ranks[..., 1] >= ranks[..., 3]).all()
    for one in set(np.unique(theirs[..., ::2])) - {0}:
        mattes = [((e[..., ::2] == one) * e[..., 1::2]).sum(axis=2) for e in (ranks, theirs)]
        assert np.abs(mattes[0] - mattes[1]).max() < 0.15


@pytest.mark.parametrize("has_blur", [False, True])
def test_a_frame_is_synchronised_once(scene, has_blur):
    renders.animate(scene, 2)
    scene.render.use_motion_blur, counts = has_blur, []
    for scene.quell.subpixels in (1, 2):
        lines = []
        with renders.handling("render_stats", lambda line, *_, lines=lines: lines.append(line)):
            bpy.ops.render.render()
        counts.append(sum("Synchronizing object | Cube" in line for line in lines))
    assert sum("Sample 2/2" in line for line in lines) >= 4
    assert counts[1] == counts[0] > 0


@pytest.mark.parametrize("moves", ["nothing", "location", "lens"])
def test_it_is_synchronised_again_only_where_cycles_forgets(scene, monkeypatch, moves):
    from cycles import engine

    if moves != "nothing":
        getattr(drawn_scenes, {"location": "travel", "lens": "zoom"}[moves])(scene)
    scene.render.use_motion_blur, updates, reset = True, [], engine.reset
    monkeypatch.setattr(engine, "reset", lambda *given: updates.append(reset(*given)))
    bpy.ops.render.render()
    forgets = moves == "lens" or (moves == "location" and bpy.app.version < (5, 2))
    assert len(updates) == (4 if forgets else 1)


def test_persistent_data_dices_a_still_set_once(scene):
    drawn_scenes.adaptive_subdivision(scene)
    renders.animate(scene, 3)
    scene.render.use_persistent_data, diced = True, set()

    def note(line, *_):
        diced.update([scene.frame_current] * ("Tessellating" in line))

    with renders.handling("render_stats", note):
        bpy.ops.render.render(animation=True)
    assert diced == {1}


def test_the_file_has_the_time_of_all_traces(scene, tmp_path, monkeypatch):
    from cycles import engine

    render = engine.render
    monkeypatch.setattr(engine, "render", lambda *given: (time.sleep(0.1), render(*given)))
    renders.render(scene, tmp_path)
    spec = read_header(tmp_path / "result.exr").specs[0]
    times = [spec[f"cycles.ViewLayer.{n}_time"] for n in ("total", "render", "synchronization")]
    total, tracing, set_up = (60 * int(each[:2]) + float(each[3:]) for each in times)
    assert tracing >= 0.4
    assert total == pytest.approx(tracing + set_up, abs=0.021)


@pytest.mark.parametrize("codec", ["ZIP", "DWAA"])
def test_a_saved_frame_has_no_pass_that_only_subpixels_need(scene, tmp_path, codec):
    scene.cycles.use_adaptive_sampling = scene.view_layers[0].use_pass_diffuse_direct = True
    settings, scene.frame_end, scene.quell.passes = scene.render.image_settings, 1, "all"
    settings.exr_codec, settings.quality, settings.color_depth = codec, 70, "16"
    bpy.ops.render.render(animation=True)
    assert settings.exr_codec == codec
    saved = renders.frames_in(tmp_path)[1]
    guides = "Denoising Albedo", "Denoising Normal"
    assert {*saved} == {"Combined", "Noisy Image", nodes.DIRECT, f"Noisy {nodes.DIRECT}", *guides}
    # It is compressed once, as Blender does it.
    renders.assert_same(saved, renders.result(scene, tmp_path)[LAYER], saved.keys() - {guides[1]})
    own = renders.result(scene, tmp_path)[LAYER][guides[1]]
    if bpy.app.version[:2] not in ((5, 0), (5, 1)):  # These compress the normal's Y with loss.
        np.testing.assert_array_equal(saved[guides[1]], own)
    assert read_header(tmp_path / "frame_0001.exr").specs[0]["compression"] == codec.lower()


@pytest.mark.parametrize("has_blur", [False, True])
def test_the_traces_share_the_pixels_one_sequence(scene, quell, tmp_path, monkeypatch, has_blur):
    """Unshifted and with the scene's filter, their mean is the ordinary render."""
    renders.animate(scene, 2)
    scene.camera.driver_add("location", 2).driver.expression = "4 + frame"
    scene.render.use_motion_blur = has_blur
    monkeypatch.setattr(quell("operators.cycles.camera").CameraShift, "apply", lambda self: None)
    monkeypatch.setattr(quell("operators.render.sampling"), "subpixel_filter_width", lambda *_: 1.5)
    whole = both(scene, tmp_path)[0][LAYER]["Noisy Image"]
    kept = quell("operators.cycles.history").history().slot(scene).subpixels["ViewLayer", ""]
    mean = kept.passes["Combined"].reshape(48, 2, 64, 2, 4).mean(axis=(1, 3))
    np.testing.assert_allclose(mean, whole, 1e-4, 1e-5)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_depth_position_and_indices_are_cycles_own(scene, tmp_path, count):
    layer, scene.quell.subpixels = scene.view_layers[0], count
    layer.use_pass_z = layer.use_pass_position = layer.use_pass_object_index = True
    bpy.data.objects["Cube"].pass_index = 7
    whole, ours = (each[LAYER] for each in both(scene, tmp_path))
    names = [name for name in whole if name in ("Depth", "Position", "IndexOB", "Object Index")]
    assert len(names) == 3
    for name in names:
        np.testing.assert_allclose(ours[name], whole[name], 1e-4, 1e-3, err_msg=name)


@pytest.mark.parametrize("kind", ["COLOR", "VALUE"])
def test_an_aov_is_filtered_whatever_its_name(scene, tmp_path, kind):
    tree = bpy.data.materials["Material"].node_tree
    names = ["ID", "Velocity", *(["Depth", "Position"] if kind == "COLOR" else [])]
    for name in "Mask", *names:
        aov, output = scene.view_layers[0].aovs.add(), tree.nodes.new("ShaderNodeOutputAOV")
        aov.name, aov.type, output.aov_name = name, kind, name
        output.inputs["Color"].default_value, output.inputs["Value"].default_value = (1,) * 4, 1
    passes = renders.render(scene, tmp_path)[LAYER]
    assert len(np.unique(passes["Mask"])) > 8
    for name in names:
        np.testing.assert_array_equal(passes[name], passes["Mask"], name)


def test_the_noisy_image_denoises_as_well_as_cycles_own(scene, tmp_path):
    scene.cycles.samples, scene.quell.subpixels, scene.quell.quality = 512, 1, "balanced"
    converged = renders.render(scene, tmp_path)[LAYER]["Noisy Image"]
    scene.cycles.samples, scene.quell.subpixels, scene.cycles.seed = 16, 2, 1
    own, ours = (
        psnr(renders.denoised(each[LAYER], scene, "Noisy Image"), converged)
        for each in both(scene, tmp_path)
    )
    assert ours > own - 0.3


def test_cycles_lets_go_of_the_scene_before_denoising(scene, quell, monkeypatch):
    from cycles import engine

    events, free, runs = [], engine.free, quell("denoise_core.filter.runs")
    apply = runs.apply
    monkeypatch.setattr(engine, "free", lambda own: (events.append("free"), free(own)))
    monkeypatch.setattr(runs, "apply", lambda *a: (events.append("network"), apply(*a)))
    with renders.handling(
        "render_stats", lambda line, *_: events.extend(["trace"] * ("Sample" in line))
    ):
        bpy.ops.render.render()
    assert events[events.index("network") - 1] == "free"


@pytest.mark.parametrize("tile_size", [32, 16])
def test_a_large_frame_passes_through_files_only_if_the_artist_chose_small_tiles(
    scene, quell, monkeypatch, tile_size
):
    monkeypatch.setattr(quell("operators.cycles.tiles"), "_DEFAULT_TILE", 32)
    scene.cycles.tile_size = tile_size
    tracer, tiled = quell("operators.cycles.tracer"), []
    collect = tracer.collect_tiles
    monkeypatch.setattr(tracer, "collect_tiles", lambda engine: tiled.append(collect(engine)))
    bpy.ops.render.render()
    assert bool(tiled) == (tile_size < 32)
    assert scene.cycles.tile_size == tile_size


def test_traces_beyond_the_budget_go_to_disk_and_leave_room_for_cycles_tiles(
    scene, quell, tmp_path, monkeypatch
):
    renders.use_tiles(scene)
    expected, folder = renders.render(scene, tmp_path)[LAYER], Path(bpy.app.tempdir)

    def used():
        return unnamed_bytes(folder)

    assert not used()
    monkeypatch.setattr(quell("denoise_core.passes.weave"), "MEMORY_BUDGET", 0)
    renders.assert_same(renders.render(scene, tmp_path)[LAYER], expected)
    bpy.ops.quell.denoise_render()
    room = used() * 0.9
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=room - used()))
    renders.assert_same(renders.render(scene, tmp_path)[LAYER], expected)
    assert 0 < used() <= room - sum(each.nbytes for each in expected.values())


def test_an_error_in_cycles_ends_the_frame_at_once(scene, tmp_path, monkeypatch):
    from cycles import engine

    traces, render = [], engine.render

    def without_a_folder_for_tiles(*arguments):
        traces.append(1)
        folder = Path(bpy.app.tempdir)
        away = folder.rename(folder.with_name(f"{folder.name}-away"))
        folder.touch()
        render(*arguments)
        folder.unlink()
        away.rename(folder)

    renders.use_tiles(scene)
    monkeypatch.setattr(engine, "render", without_a_folder_for_tiles)
    with pytest.raises(RuntimeError, match="Cycles has failed"):
        bpy.ops.render.render(write_still=True)
    assert len(traces) == 1
    assert not list(tmp_path.glob("frame_*"))


def test_a_view_that_cycles_has_not_delivered_fails_the_frame(scene, monkeypatch):
    from cycles import engine

    render = engine.render

    def keep_the_old_right_view(cycles, depsgraph):
        passes = cycles.get_result().layers[0].passes
        right = next(each for each in passes if (each.name, each.view_id) == ("Combined", 1))
        old = [tuple(each) for each in right.rect]
        render(cycles, depsgraph)
        right.rect = old

    renders.use_stereo(scene)
    monkeypatch.setattr(engine, "render", keep_the_old_right_view)
    with pytest.raises(RuntimeError, match="Cycles has failed"):
        bpy.ops.render.render()


@pytest.mark.parametrize("setup", [as_it_is, renders.use_border, renders.use_everything])
def test_the_button_starts_from_the_subpixels(scene, tmp_path, setup):
    setup(scene)
    scene.quell.quality = "balanced"
    expected = renders.render(scene, tmp_path)
    scene.quell.quality = "fast"
    bpy.ops.render.render()
    for _ in range(2):
        scene.quell.quality = "balanced"
        bpy.ops.quell.denoise_render()
        for key, passes in renders.result(scene, tmp_path).items():
            renders.assert_same(passes, expected[key])


@pytest.mark.parametrize("temporal", [0, 1])
def test_a_frame_is_the_same_whichever_range_it_is_rendered_in(scene, tmp_path, temporal):
    renders.animate(scene, 3)
    renders.add_cut(scene, 3)
    scene.quell.temporal = temporal
    bpy.ops.render.render(animation=True)
    together = renders.frames_in(tmp_path)
    scene.frame_start = 3
    bpy.ops.render.render(animation=True)
    renders.assert_same(renders.frames_in(tmp_path)[3], together[3])
    assert not np.array_equal(together[1]["Combined"], together[2]["Combined"])


def test_the_compositor_gets_both_pictures(scene, tmp_path):
    expected = renders.render(scene, tmp_path)[LAYER]
    scene.view_layers[0].update_render_passes()
    tree, layers, _ = scenes.compositor(scene)
    for name in "Image", "Noisy Image":
        scenes.file_output(tree, layers.outputs[name], tmp_path / name)
    bpy.ops.render.render()
    for name, own in ("Image", "Combined"), ("Noisy Image", "Noisy Image"):
        saved = scenes.pixels(next((tmp_path / name).iterdir()))
        np.testing.assert_allclose(saved, expected[own], atol=1e-5)


@pytest.mark.parametrize(("samples", "traced"), [(1, 4), (9, 8), (10, 12)])
def test_the_file_tells_of_the_subpixels_and_the_rounded_samples(scene, tmp_path, samples, traced):
    scene.view_layers[0].samples = samples
    renders.render(scene, tmp_path)
    spec = read_header(tmp_path / "result.exr").specs[0]
    assert spec["cycles.ViewLayer.samples"] == str(traced)
    assert json.loads(spec["quell/denoised"])["options"]["subpixels"] == 2


def test_a_filter_too_sharp_is_announced_and_the_frame_denoised_whole(scene, quell, tmp_path):
    scene.cycles.filter_width = 0.5
    (notice,) = quell("operators.render.checks").notices(scene)
    assert "without subpixels" in notice
    whole, split = both(scene, tmp_path)
    renders.assert_same(split[LAYER], whole[LAYER])
    assert quell("operators.cycles.history").history().slot(scene).warnings == [notice]


def test_a_failed_frame_is_rescued_with_all_its_samples(scene, quell, tmp_path, monkeypatch):
    expected = renders.render(scene, tmp_path)[LAYER]["Noisy Image"]

    def fail(*arguments):
        raise MemoryError

    monkeypatch.setattr(quell("denoise_core.filter.runs"), "apply", fail)
    with pytest.raises(RuntimeError, match="could not denoise"):
        bpy.ops.render.render(write_still=True)
    (rescued,) = tmp_path.glob("quell_rescue/*.exr")
    assert psnr(scenes.read_passes(rescued)[LAYER]["Combined"], expected) > 40
    assert not list(tmp_path.glob("frame_*"))


def test_a_cancel_between_subpixels_keeps_what_was_traced(scene, quell, tmp_path, monkeypatch):
    whole = renders.render(scene, tmp_path)[LAYER]["Noisy Image"]
    tracer, traces = quell("operators.cycles.tracer").Tracer, []
    trace = tracer.trace

    def cancel_at_the_third(self, overrides):
        traces.append(1)
        if len(traces) == 3:
            raise quell("denoise_core.errors").Cancelled
        return trace(self, overrides)

    monkeypatch.setattr(tracer, "trace", cancel_at_the_third)
    kept = renders.render(scene, tmp_path)[LAYER]["Combined"]
    assert not np.array_equal(kept, whole)
    assert kept.mean() == pytest.approx(whole.mean(), rel=0.05)
    assert "quell/denoised" not in read_header(tmp_path / "result.exr").specs[0]


def test_a_time_limit_is_shared_among_the_traces(scene, quell, monkeypatch):
    from cycles import engine

    limits, render = [], engine.render

    def look(cycles, depsgraph):
        limits.append(depsgraph.scene_eval.cycles.time_limit)
        render(cycles, depsgraph)

    monkeypatch.setattr(engine, "render", look)
    scene.cycles.time_limit = 60
    bpy.ops.render.render()
    assert (limits, scene.cycles.time_limit) == ([15] * 4, 60)


def test_a_node_denoises_direct_light_at_the_outputs_size(scene, tmp_path):
    scene.view_layers[0].use_pass_diffuse_direct = True
    tree, layers, output = scenes.compositor(scene)
    node = nodes.add_node(tree, layers.outputs[nodes.DIRECT], layers)
    tree.links.new(node.outputs[0], output)
    bpy.ops.render.render()
    saved = scenes.saved_render(scene, tmp_path / "render.exr")
    passes = saved[LAYER]
    wanted = nodes.expected(by_meaning(passes)["diffusedirect"], passes)
    nodes.assert_same(saved["Composite", ""]["Combined"], wanted)


@pytest.mark.parametrize("setup", [as_it_is, renders.use_border])
@pytest.mark.parametrize("name", ["Noisy Image", "Combined_key"])
def test_a_node_denoises_the_subpixels(scene, quell, tmp_path, name, setup):
    setup(scene)
    renders.use_light_passes(scene)
    scene.view_layers[0].update_render_passes()
    tree, layers, output = scenes.compositor(scene)
    tree.links.new(nodes.add_node(tree, layers.outputs[name], layers).outputs[0], output)
    shown = renders.render(scene, tmp_path)["Composite", ""]["Combined"]
    kept = quell("operators.cycles.history").history().slot(scene).subpixels["ViewLayer", ""]
    color = kept.passes["Combined" if name == "Noisy Image" else name]
    passes = {"Combined": color[..., :3]}
    if name == "Noisy Image":  # The render's direct light is a part of this alone.
        passes |= {each: kept.passes[each] for each in direct_light(kept.passes)}
    passes |= {each: kept.passes[each] for each in nodes.GUIDES.values()}
    options = quell("operators.settings.options").scene_options(scene)
    runner, buffers = quell("operators.session").runner(options), replace(kept, passes=passes)
    wanted = (
        quell("denoise_core.pipeline").denoise_still(runner, options, buffers).passes["Combined"]
    )
    nodes.assert_same(shown[renders.traced_window(scene)], wanted, 1e-5)
