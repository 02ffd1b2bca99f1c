"""Rendering an animation with a temporal radius."""

import gc
import re
import threading

import av
import bpy
import numpy as np
import pytest
from PIL import Image
from support import renders, scenes
from support.renders import LAYER

from denoise_core.cli import main
from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes


@pytest.fixture
def scene(scene):
    scene.render.resolution_x, scene.render.resolution_y = 48, 40
    scene.quell.enabled, scene.quell.temporal = True, 1
    renders.animate(scene, 4)
    return scene


def render_into(folder, scene, **settings):
    scene.render.filepath = str(folder / "frame_")
    for name, value in settings.items():
        setattr(scene, name, value)
    bpy.ops.render.render(animation=True)
    return renders.frames_in(folder)


def render_in_turns(folder, scene, **settings):
    """Without Quell, but with the samples that it gives each frame at a radius of 1."""
    cycles, count = scene.cycles, scene.cycles.samples
    scene.quell.enabled = cycles.use_denoising = cycles.use_animated_seed = False
    cycles.use_sample_subset, cycles.samples, cycles.sample_subset_length = True, 3 * count, count
    for frame in range(6):
        cycles.sample_offset = frame % 3 * count
        scene.keyframe_insert("cycles.sample_offset", frame=frame)
    return render_into(folder, scene, **settings)


def use_motion_blur(scene):
    scene.render.use_motion_blur = True


def use_a_cut(scene):
    renders.add_cut(scene, 3)


def use_all_passes(scene):
    renders.use_light_passes(scene)
    scene.quell.passes = "all"


def use_layers_and_tiles(scene):
    renders.add_second_layer(scene)
    renders.use_tiles(scene)


@pytest.mark.parametrize(
    "setup",
    [
        renders.use_cycles_denoiser,
        renders.use_persistent_data,
        use_layers_and_tiles,
        use_motion_blur,
        use_a_cut,
        pytest.param(use_all_passes, marks=pytest.mark.once),
    ],
)
def test_frames_equal_the_command_lines_on_the_noisy_shot(scene, tmp_path, setup):
    """The camera moves, or the add-on would have a shared sample that the saved frames lack."""
    scene.camera.driver_add("location", 0).driver.expression = "7 + frame / 20"
    setup(scene)
    before = renders.settings_of(scene)
    bpy.ops.render.render(animation=True)
    assert renders.settings_of(scene) == before
    ours = renders.frames_in(tmp_path)

    for layer in scene.view_layers:
        layer.use_pass_vector = True
    noisy = render_in_turns(tmp_path / "noisy", scene, frame_start=0, frame_end=5)
    flags = ["--quality", "fast", "--prefilter", "fast", "--temporal", "1"]
    flags += ["--passes", scene.quell.passes]
    assert main(["denoise", str(tmp_path / "noisy"), "-o", str(tmp_path / "blended"), *flags]) == 0
    expected = renders.frames_in(tmp_path / "blended")
    assert sorted(ours) == [1, 2, 3, 4]
    for number, passes in ours.items():
        np.testing.assert_array_equal(passes["Noisy Image"], noisy[number]["Combined"])
        # Cycles leaves depth empty in a subset that lacks the first sample.
        compared = [name for name in passes if "Noisy" not in name and name != "Depth"]
        renders.assert_same(passes, expected[number], compared)
        assert not np.array_equal(passes["Combined"], renders.denoised(noisy[number], scene))


def test_a_seed_that_a_handler_sets_is_the_same_in_any_chunk(scene, tmp_path):
    def set_seed(scene, *_):
        scene.cycles.seed = 7 * scene.frame_current

    with renders.handling("frame_change_pre", set_seed):
        whole = render_into(tmp_path / "whole", scene, frame_end=2)
        chunk = render_into(tmp_path / "chunk", scene, frame_start=2)
    renders.assert_same(chunk[2], whole[2])


def test_each_frame_is_traced_once(scene, tmp_path, traced):
    scene.quell.temporal = 2
    render_into(tmp_path, scene)
    assert traced == list(range(-1, 7))


@pytest.mark.parametrize("subpixels", [1, 2])
def test_every_window_holds_the_same_samples_and_every_frame_its_depth(scene, tmp_path, subpixels):
    for each in scene.objects:
        each.animation_data_clear()
    scene.view_layers[0].use_pass_z = True
    scene.cycles.driver_add("seed").driver.expression = "frame"
    scene.quell.subpixels, scene.cycles.use_animated_seed = subpixels, True
    frames = render_into(tmp_path, scene)
    np.testing.assert_allclose(frames[1]["Combined"], frames[4]["Combined"], atol=1e-4)
    assert np.abs(frames[1]["Noisy Image"] - frames[2]["Noisy Image"]).max() > 0.01
    scene.quell.enabled = False
    depth = renders.render(scene, tmp_path)[LAYER]["Depth"]
    for passes in frames.values():
        np.testing.assert_allclose(passes["Depth"], depth, rtol=1e-4)


@pytest.mark.parametrize("subpixels", [1, 2])
def test_a_set_in_which_nothing_moves_is_the_same_in_every_frame(scene, tmp_path, subpixels):
    for each in scene.objects:
        each.animation_data_clear()
    scene.quell.subpixels, scene.camera.data.dof.use_dof = subpixels, True
    scene.camera.data.dof.aperture_fstop, scene.render.use_motion_blur = 0.1, subpixels == 2
    first, *others = (each["Combined"] for each in render_into(tmp_path, scene).values())
    for each in others:
        np.testing.assert_allclose(each, first, atol=2e-3)


@pytest.mark.parametrize("stage", ["whole", "trace"])
def test_a_preview_is_the_animations_frame_and_writes_nothing(scene, tmp_path, stage, capfd):
    expected = render_into(tmp_path / "shot", scene, frame_end=2)[2]
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "out")
    scene.quell.stage, scene.quell.traces = stage, str(tmp_path / "traces")
    scene.frame_set(2)
    before = set(tmp_path.rglob("*")), renders.settings_of(scene)
    capfd.readouterr()
    assert bpy.ops.quell.preview_frame() == {"FINISHED"}
    assert (set(tmp_path.rglob("*")), renders.settings_of(scene)) == before
    assert not any(node.mute for node in tree.nodes)
    assert "Warning" not in capfd.readouterr().err
    renders.assert_same(renders.result(scene, tmp_path)[LAYER], expected, ["Combined"])


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "values"), [("strength", (1, 0.5)), ("quality", ("fast", "balanced"))]
)
def test_a_handler_may_set_options_without_more_traces(scene, tmp_path, traced, name, values):
    def set_up(scene):
        setattr(scene.quell, name, values[scene.frame_current % 2])

    with renders.handling("frame_change_pre", set_up):
        ours = render_into(tmp_path / "handled", scene, frame_end=2)
    assert traced == [0, 1, 2, 3]
    for number in ours:
        setattr(scene.quell, name, values[number % 2])
        alone = render_into(tmp_path / str(number), scene, frame_start=number, frame_end=number)
        renders.assert_same(ours[number], alone[number])


def test_chunks_steps_and_a_resumed_render_equal_one_whole_run(scene, tmp_path, traced):
    whole = render_into(tmp_path / "whole", scene, frame_end=6)
    folder = tmp_path / "parts"
    render_into(folder, scene, frame_start=2, frame_end=2)
    render_into(folder, scene, frame_start=4, frame_end=6, frame_step=2)
    scene.render.use_overwrite = False
    traced.clear()
    parts = render_into(folder, scene, frame_start=1, frame_step=1)
    assert traced == list(range(7))
    assert parts.keys() == whole.keys()
    for number in whole:
        renders.assert_same(parts[number], whole[number])


@pytest.mark.parametrize("step", [1, 2])
def test_neighbours_are_compared_while_a_card_traces(scene, tmp_path, quell, monkeypatch, step):
    scene.quell.temporal, scene.frame_step = 2, step
    expected = render_into(tmp_path / "processor", scene)
    neighbourhood, threads = quell("denoise_core.temporal.neighbourhood"), []
    compare = neighbourhood.compare

    def noting(*arguments):
        threads.append(threading.current_thread().name)
        return compare(*arguments)

    monkeypatch.setattr(neighbourhood, "compare", noting)
    scene.cycles.device = "GPU"  # Without a card, Cycles uses the processor.
    for number, frame in render_into(tmp_path / "card", scene).items():
        renders.assert_same(frame, expected[number])
    ahead = sum(name.startswith("quell") for name in threads)
    assert (ahead, len(threads)) == ((4 - step) * (len(expected) - 1), 4 * len(expected))


def test_stereo_views_are_denoised_each_by_itself(scene, tmp_path):
    renders.use_stereo(scene)
    scene.render.image_settings.views_format = "MULTIVIEW"
    scene.camera.data.stereo.pivot = "LEFT"
    scene.frame_end = 2
    bpy.ops.render.render(animation=True)
    stereo = read_passes(tmp_path / "frame_0002.exr")
    scene.render.use_multiview = False
    mono = render_into(tmp_path / "mono", scene)[2]["Combined"]
    np.testing.assert_allclose(stereo["ViewLayer", "left"]["Combined"], mono, atol=1e-4)
    assert np.abs(stereo["ViewLayer", "right"]["Combined"] - mono).max() > 0.01


def test_the_compositor_gets_the_blended_frame_under_its_own_number(scene, tmp_path):
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "out")
    frames = render_into(tmp_path, scene, frame_end=2)
    outputs = {int(path.stem[-4:]): path for path in (tmp_path / "out").iterdir()}
    assert outputs.keys() == {1, 2}
    for number, path in outputs.items():
        np.testing.assert_array_equal(scenes.pixels(path), frames[number]["Combined"])


def use_a_moving_stroke(scene):
    renders.add_pencil_stroke(scene)
    bpy.context.object.driver_add("location", 2).driver.expression = "frame / 3"


def use_freestyle(scene):
    scene.render.use_freestyle = scene.cycles.use_animated_seed = True


def use_stereo_and_cycles_denoiser(scene):
    scene.render.use_multiview = scene.cycles.use_denoising = True


@pytest.mark.parametrize(
    "setup", [use_a_moving_stroke, use_freestyle, use_stereo_and_cycles_denoiser]
)
def test_at_no_strength_a_shot_with_a_cut_is_the_plain_render(scene, tmp_path, setup):
    """So strokes, cameras and seeds belong to their own frames, and nothing else has denoised."""
    setup(scene)
    renders.add_cut(scene, 2)
    # With a subset of the artist's own, frames cannot take turns, and each has its seed.
    scene.quell.strength, scene.cycles.use_sample_subset = 0, True
    render_into(tmp_path / "ours", scene, frame_end=2)
    scene.quell.enabled = scene.cycles.use_denoising = False
    scene.cycles.use_animated_seed = True
    render_into(tmp_path / "plain", scene)
    for name in "frame_0001.exr", "frame_0002.exr":
        ours = read_passes(tmp_path / "ours" / name)
        for key, passes in read_passes(tmp_path / "plain" / name).items():
            np.testing.assert_array_equal(ours[key]["Combined"], passes["Combined"])


def test_a_video_holds_the_blended_frames(scene, tmp_path):
    settings = scene.render.image_settings
    scene.frame_end, scene.render.dither_intensity = 2, 0

    def render_as(media_type, file_format, name):
        if bpy.app.version >= (5, 0):
            settings.media_type = media_type
        settings.file_format, settings.color_depth = file_format, "8"
        scene.render.ffmpeg.format, scene.render.ffmpeg.codec = "QUICKTIME", "PNG"
        render_into(tmp_path / name, scene)
        return sorted(map(str, (tmp_path / name).iterdir()))

    with av.open(*render_as("VIDEO", "FFMPEG", "video")) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    stills = [Image.open(path).convert("RGB") for path in render_as("IMAGE", "PNG", "stills")]
    assert len(stills) == 2
    np.testing.assert_array_equal(frames, stills)


def test_the_scene_is_as_it_was_whenever_the_artist_may_save_it(scene, tmp_path):
    scene.frame_end, seen = 2, []

    def look(*_):
        seen.append((scene.render.use_persistent_data, scene.cycles.use_animated_seed))

    with renders.handling("render_post", look), renders.handling("render_stats", look):
        render_into(tmp_path, scene)
    assert set(seen) == {(False, False)}


def test_cycles_keeps_nothing_once_the_shot_is_done(scene, tmp_path):
    def engines():
        return sum(type(each).__name__ == "CyclesRender" for each in gc.get_objects())

    during = []
    with renders.handling("render_post", lambda *_: during.append(engines())):
        render_into(tmp_path, scene, frame_end=1)
    assert during == [engines() + 1]


@pytest.mark.parametrize("reader", ["compositor", "sequencer"])
def test_a_scene_that_another_reads_stands_alone_with_a_warning(scene, tmp_path, capfd, reader):
    expected = renders.render(scene, tmp_path)[LAYER]["Combined"]
    front = scene.copy()
    front.quell.enabled, front.frame_end = False, 1
    if reader == "compositor":
        scenes.compositor(front)[1].scene = scene
    else:
        front.sequence_editor_create().strips.new_scene("Shot", scene, 1, 1)
    assert "temporal denoising only" not in "".join(capfd.readouterr())
    bpy.ops.render.render(scene=front.name, animation=True)
    saved = read_passes(tmp_path / "frame_0001.exr")
    # The sequencer of Blender 4.5 converts colours there and back.
    np.testing.assert_allclose(saved["Composite", ""]["Combined"], expected, atol=1e-4)
    assert "temporal denoising only when it is the scene rendered" in "".join(capfd.readouterr())


def test_a_still_stands_alone(scene, tmp_path, traced):
    ours = renders.render(scene, tmp_path)[LAYER]
    assert traced == [1]
    np.testing.assert_array_equal(ours["Combined"], renders.denoised(ours, scene, "Noisy Image"))


@pytest.mark.parametrize("stage", ["whole", "trace"])
@pytest.mark.parametrize("kind", ["CLOTH", "PARTICLE_SYSTEM"])
def test_an_unbaked_simulation_is_refused_until_it_is_baked(scene, tmp_path, traced, kind, stage):
    renders.add_second_layer(scene)
    scene.quell.stage = stage
    modifier = bpy.data.objects["Plane"].modifiers.new("Simulation", kind)
    with pytest.raises(RuntimeError, match=r"Bake the simulations of Plane.*out of order\.$"):
        render_into(tmp_path, scene, frame_end=1)
    assert not traced
    assert not list(tmp_path.rglob("*.exr"))
    getattr(modifier, "particle_system", modifier).point_cache.frame_end = 3
    bpy.ops.ptcache.bake_all()
    render_into(tmp_path, scene)
    assert list(tmp_path.rglob("*.exr"))


@pytest.mark.parametrize("event", ["render_pre", "frame_change_pre"])
def test_a_handler_sets_up_each_frame_as_a_driver_would(scene, tmp_path, event):
    expected = render_into(tmp_path / "driven", scene, frame_end=3)
    cube = bpy.data.objects["Cube"]
    cube.animation_data_clear()

    def set_up(scene):
        cube.location.y = scene.frame_current / 4
        scene.render.filepath = str(tmp_path / f"{scene.frame_current}" / "frame_")

    with renders.handling(event, set_up):
        bpy.ops.render.render(animation=True)
    for number, passes in expected.items():
        ours = renders.frames_in(tmp_path / str(number))[number]
        np.testing.assert_allclose(ours["Noisy Image"], passes["Noisy Image"], atol=1e-5)


@pytest.mark.parametrize("event", ["render_pre", "frame_change_post"])
@pytest.mark.parametrize("what", ["object", "light", "material"])
def test_a_handler_that_counts_fails_the_first_frame(scene, tmp_path, event, what):
    def count(*_):
        if what == "object":
            bpy.data.objects["Plane"].location.x += 0.1
        elif what == "light":
            bpy.data.lights["Light"].energy += 50
        else:
            nodes = bpy.data.materials["Material"].node_tree.nodes
            nodes["Principled BSDF"].inputs["Metallic"].default_value += 0.01

    with renders.handling(event, count), pytest.raises(RuntimeError, match="differently each time"):
        render_into(tmp_path, scene)
    assert not list(tmp_path.rglob("*.exr"))


def test_only_a_part_of_a_shot_advises_the_stages_and_progress_covers_the_whole(
    scene, tmp_path, capfd
):
    scene.quell.subpixels = 2
    render_into(tmp_path, scene, frame_end=2)
    said = "".join(capfd.readouterr())
    assert "QUELL_STAGE" not in said
    steps = re.findall(
        r"Quell: Frame (\d), trace (\d) of 4, each with 1/4 .* Progress: (\d+)%", said
    )
    assert [(int(f), int(t)) for f, t, _ in steps] == [(n // 4, n % 4 + 1) for n in range(16)]
    shares = [int(share) for *_, share in steps]
    assert shares == sorted(set(shares))
    assert (shares[0], shares[-1]) == (0, 89)
    render_into(tmp_path, scene, frame_end=1)
    assert "QUELL_STAGE" not in "".join(capfd.readouterr())
    scene.frame_end = 9
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    render_into(tmp_path, scene, frame_start=5, frame_end=5)
    assert "traces 3 frames for 1. The stages" in "".join(capfd.readouterr())


@pytest.mark.parametrize("subpixels", [1, 2])
def test_each_frame_has_its_own_metadata_and_manifest(scene, tmp_path, subpixels):
    def metadata(folder):
        render_into(folder, scene, frame_end=3)
        headers = [read_header(path).specs[0] for path in sorted(folder.iterdir())]
        fields = [{each.name: each.value for each in spec.extra_attribs} for spec in headers]
        varying = ("quell", "date", "rendertime", "_time", "memory", "subimages")
        return [
            {
                name: value
                for name, value in each.items()
                if not any(w in name.lower() for w in varying)
            }
            for each in fields
        ]

    layer, render = scene.view_layers[0], scene.render
    layer.use_pass_cryptomatte_object = layer.use_pass_cryptomatte_material = True
    render.use_stamp_marker = render.use_stamp_lens = render.use_stamp_camera = True
    renders.add_cut(scene, 3)
    bpy.ops.mesh.primitive_monkey_add()
    bpy.context.object.data.materials.append(bpy.data.materials.new("Fleeting"))
    bpy.context.object.driver_add("hide_render").driver.expression = "frame != 2"
    for frame, samples in [(1, 4), (4, 16)]:
        scene.cycles.samples = samples
        scene.keyframe_insert("cycles.samples", frame=frame)
    scene.quell.subpixels, scene.cycles.use_animated_seed = subpixels, True
    ours = metadata(tmp_path / "ours")
    scene.quell.temporal = 0
    assert ours == metadata(tmp_path / "plain")
    assert ["Suzanne" in str(each) for each in ours] == [False, True, False]


def test_a_fixed_seed_is_told_before_the_first_trace(scene, tmp_path, capfd, monkeypatch):
    from cycles import engine

    said, render = [], engine.render
    monkeypatch.setattr(engine, "render", lambda *a: (said.extend(capfd.readouterr()), render(*a)))
    scene.quell.enabled = False
    render_into(tmp_path, scene, frame_end=1)
    assert "The seed is fixed" in "".join(said)


@pytest.mark.once
@pytest.mark.parametrize("size", [(4, 4), (12, 8), (24, 16), (48, 40)], ids=str)
def test_small_frames_with_seeds_of_their_own_get_no_warning(scene, tmp_path, capfd, size):
    scene.render.resolution_x, scene.render.resolution_y = size
    for samples in 1, 4, 64:
        scene.cycles.samples = samples
        render_into(tmp_path, scene)
    assert "share their noise" not in "".join(capfd.readouterr())
