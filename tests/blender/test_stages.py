"""Tracing a shot into files, and finishing it from those."""

import shutil

import av
import bpy
import numpy as np
import pytest
from support import renders, scenes
from support.files import quell as quell_command
from support.stages import ages, assert_alike, make_a_shot, names, run, trace_file

from denoise_core import denoise_files
from denoise_core.files.image import read_header
from denoise_core.files.passes import read_passes
from denoise_core.files.record import recorded_options
from denoise_core.files.traces import SHARED_SAMPLE


@pytest.fixture
def scene(scene, tmp_path):
    return make_a_shot(scene, tmp_path)


def use_subpixels_and_all_passes(scene):
    renders.use_light_passes(scene)
    scene.quell.subpixels, scene.quell.passes, scene.cycles.samples = 2, "all", 8
    scene.view_layers[0].use_pass_vector = scene.view_layers[0].use_pass_uv = True


def use_a_layer_that_is_left_alone(scene):
    renders.add_second_layer(scene)
    scene.view_layers[1].quell.enabled, scene.cycles.use_denoising = False, True


def use_blur_a_cut_and_keyed_samples(scene):
    scene.render.use_motion_blur = True
    renders.add_cut(scene, 2)
    for frame, samples in [(1, 4), (3, 8)]:
        scene.cycles.samples = samples
        scene.keyframe_insert("cycles.samples", frame=frame)


def use_automatic_subpixels_and_keyed_samples(scene):
    scene.quell.subpixels = 0
    for frame, samples in [(1, 12), (2, 4)]:
        scene.cycles.samples = samples
        scene.keyframe_insert("cycles.samples", frame=frame)


def use_no_temporal_and_strokes(scene):
    scene.quell.temporal = 0
    renders.add_pencil_stroke(scene)


def use_direct_light_apart(scene):
    scene.quell.temporal, scene.quell.subpixels, scene.quell.passes = 0, 2, "all"
    scene.cycles.samples = 32


def use_steps_in_a_region(scene):
    scene.frame_step, scene.frame_end = 3, 4
    renders.use_border(scene)


@pytest.mark.parametrize(
    "setup",
    [
        use_subpixels_and_all_passes,
        use_a_layer_that_is_left_alone,
        use_blur_a_cut_and_keyed_samples,
        use_automatic_subpixels_and_keyed_samples,
        use_no_temporal_and_strokes,
        use_direct_light_apart,
        use_steps_in_a_region,
        renders.use_everything,
    ],
)
def test_finished_frames_are_those_of_a_whole_render(scene, tmp_path, traced, setup):
    scene.frame_end = 2
    setup(scene)
    run(scene, "whole")
    (tmp_path / "out").rename(tmp_path / "whole")
    rays, before = sorted(traced), renders.settings_of(scene)
    traced.clear()
    run(scene, "trace")
    assert not (tmp_path / "out").exists()
    run(scene, "finish")
    assert sorted(traced) == rays
    assert renders.settings_of(scene) == before
    assert_alike(tmp_path / "out", tmp_path / "whole")


def test_tasks_of_a_saved_shot_trace_each_frame_once_in_any_order(scene, tmp_path, traced):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    for number in 3, 1, 4, 2:
        run(scene, "trace", number)
    assert traced == [3, 0, 1, 4, 5, 2]
    run(scene, "finish", 3, 4)
    run(scene, "finish", 1, 2)
    (tmp_path / "out").rename(tmp_path / "chunks")
    run(scene, "whole")
    assert_alike(tmp_path / "chunks", tmp_path / "out")


def test_only_finishing_composites_and_it_keeps_the_manifests(scene, tmp_path, monkeypatch):
    def metadata():
        specs = [read_header(path).specs[0] for path in sorted((tmp_path / "out").iterdir())]
        kept = "cryptomatte/", "quell/", "Frame", "cycles.ViewLayer.samples"
        return [
            {a.name: a.value for a in s.extra_attribs if a.name.startswith(kept)} for s in specs
        ]

    scene.frame_end, scene.view_layers[0].use_pass_cryptomatte_object = 2, True
    bpy.ops.mesh.primitive_monkey_add()
    bpy.context.object.driver_add("hide_render").driver.expression = "frame != 2"
    run(scene, "whole")
    expected = metadata()
    tree, layers, _ = scenes.compositor(scene)
    scenes.file_output(tree, layers.outputs["Image"], tmp_path / "node")
    monkeypatch.setenv("QUELL_STAGE", " Trace")
    run(scene, "finish")
    assert not (tmp_path / "node").exists()
    assert bpy.ops.quell.finish_shot() == {"FINISHED"}
    finished = metadata()
    assert len({each.pop("quell/state") for each in finished}) == 1
    assert finished == expected
    assert expected[0]["quell/shot"] == "1-2x1"
    assert ["Suzanne" in str(each) for each in expected] == [False, True]
    frames = renders.frames_in(tmp_path / "out")
    for number, path in enumerate(sorted((tmp_path / "node").iterdir()), 1):
        np.testing.assert_array_equal(scenes.pixels(path), frames[number]["Combined"])


def test_memory_goes_back_after_each_frame_only_where_cycles_needs_it(scene, quell, monkeypatch):
    run(scene, "trace")
    session, frames = quell("operators.session"), []
    session.runner(quell("operators.settings.options").scene_options(scene))
    monkeypatch.setattr(session, "release", lambda: frames.append(scene.frame_current))
    run(scene, "finish")
    assert len(frames) == 1
    run(scene, "whole")
    assert frames[1:-1] == [1, 2, 3, 4]  # The last is at the end of the render.


def test_a_video_is_written_by_finishing_alone(scene, tmp_path):
    scene.quell.traces = ""
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format = "FFMPEG"
    before = renders.settings_of(scene)
    bpy.ops.quell.trace_shot()
    assert names(tmp_path / "out") == ["frame_traces"]
    bpy.ops.quell.finish_shot()
    assert renders.settings_of(scene) == before
    with av.open(next((tmp_path / "out").glob("frame_0001-0004.*"))) as video:
        assert len(list(video.decode(video=0))) == 4


@pytest.mark.once
def test_with_overwrite_off_a_retake_redoes_just_the_frames_that_it_touches(
    scene, tmp_path, traced
):
    def changed():
        before = ages(tmp_path / "out")
        run(scene, "finish")
        return sorted(n for n, age in ages(tmp_path / "out").items() if age != before.get(n))

    scene.frame_end, scene.render.use_overwrite = 5, False
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "IMAGE"
    scene.render.image_settings.file_format = "TARGA"
    run(scene, "trace")
    assert changed() == [1, 2, 3, 4, 5]
    assert changed() == []
    traced.clear()
    trace_file(tmp_path, 3).unlink()
    run(scene, "trace")
    assert changed() == [2, 3, 4]
    scene.render.use_overwrite = True
    run(scene, "trace", 2)
    scene.render.use_overwrite = False
    assert changed() == [1, 2, 3]
    scene.quell.strength = 0.5
    assert changed() == [1, 2, 3, 4, 5]
    assert traced == [3, 2]
    shutil.rmtree(tmp_path / "traces")
    assert changed() == []


def test_with_overwrite_off_a_frame_from_elsewhere_is_neither_lost_nor_passed(scene, tmp_path):
    scene.quell.temporal = 0
    run(scene, "whole", 2)
    alone = (tmp_path / "out/frame_0002.exr").read_bytes()
    scene.quell.temporal, scene.render.use_overwrite = 1, False
    run(scene, "trace")
    with pytest.raises(RuntimeError, match=r"frame_0002\.exr is there already"):
        run(scene, "finish")
    assert (tmp_path / "out/frame_0002.exr").read_bytes() == alone
    scene.frame_set(3)  # A still goes to the artist's folder too.
    bpy.ops.render.render(write_still=True)
    assert names(tmp_path / "out") == [f"frame_{n}.exr" for n in ("", "0001", "0002")]


def test_a_live_worker_keeps_others_off_its_frame(scene, quell, tmp_path, traced):
    scene.render.use_overwrite, scene.render.use_placeholder = False, True
    other = quell("operators.stages.claims").Claims(tmp_path / "traces", scene.render)
    assert other.take("Scene..0002")
    run(scene, "trace")
    assert traced == [0, 1, 3, 4, 5]
    assert not (tmp_path / "out").exists()
    with pytest.raises(RuntimeError, match=r"0002\.exr is missing"):
        run(scene, "finish")
    assert not ages(tmp_path / "out")
    other.release()
    run(scene, "trace")
    assert traced[5:] == [2]


def remove(scene, path):
    path.unlink()
    return "is missing"


def cut_short(scene, path):
    path.write_bytes(path.read_bytes()[:-500])
    return "damaged"


def flip_a_bit(scene, path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)
    return "damaged"


def copy_another_frame(scene, path):
    shutil.copy(path.with_name(path.name.replace("4", "3")), path)
    return "frame 4"


def retake_with_more_samples(scene, path):
    scene.cycles.samples = 8
    run(scene, "trace", 4)
    scene.cycles.samples = 4
    return "other render settings: cycles.samples was 8, not 4"


@pytest.mark.once
@pytest.mark.parametrize(
    "harm", [remove, cut_short, flip_a_bit, copy_another_frame, retake_with_more_samples]
)
def test_a_bad_trace_file_fails_the_frames_that_need_it(scene, tmp_path, harm):
    run(scene, "trace")
    cause = harm(scene, trace_file(tmp_path, 4))
    with pytest.raises(RuntimeError, match=rf"frame 3\. .*ViewLayer\.0004\.exr.*{cause}"):
        run(scene, "finish")
    assert sorted(ages(tmp_path / "out")) == [1, 2]
    results = denoise_files(tmp_path / "traces", tmp_path / "cli", temporal=1, quality="fast")
    assert [each.frame for each in results if each.status == "denoised"] == [1, 2]
    assert cause in next(each.message for each in results if each.frame == 3)


def test_render_settings_that_have_changed_since_are_named(scene, tmp_path):
    run(scene, "trace", 1)
    scene.view_layers[0].use_pass_mist = True
    with pytest.raises(RuntimeError, match="traced without Mist"):
        run(scene, "finish", 1)
    scene.render.resolution_percentage = 50
    with pytest.raises(RuntimeError, match="the resolution was 48 x 40, not 24 x 20"):
        run(scene, "finish", 1)


def test_a_larger_radius_needs_no_new_traces(scene, tmp_path, capfd):
    run(scene, "trace")
    scene.quell.temporal = 2
    run(scene, "finish")
    assert recorded_options(read_header(tmp_path / "out/frame_0001.exr"))["temporal"] == 2
    assert "traced for Temporal 1" in "".join(capfd.readouterr())


def test_the_command_and_denoise_sequence_read_trace_files(scene, tmp_path):
    scene.quell.subpixels, scene.frame_end = 2, 2
    run(scene, "trace")
    run(scene, "finish")
    bpy.ops.quell.denoise_sequence(filepath=str(tmp_path / "traces"))
    outputs = sorted((tmp_path / "traces/denoised").iterdir())
    for path, passes in zip(
        outputs, sorted(renders.frames_in(tmp_path / "out").items()), strict=True
    ):
        ours = read_passes(path)[renders.LAYER]
        assert SHARED_SAMPLE in read_passes(trace_file(tmp_path, 1))[renders.LAYER].keys() - ours
        np.testing.assert_allclose(ours["Combined"], passes[1]["Combined"], rtol=2e-3, atol=1e-5)
    assert [each.status for each in denoise_files(outputs, tmp_path / "again")] == ["skipped"] * 2
    failed = denoise_files(tmp_path / "out", tmp_path / "again", temporal=2)
    assert all("Start from its trace files" in each.message for each in failed)


def test_bad_stages_and_folders_fail_before_any_ray(scene, tmp_path, traced, monkeypatch):
    (tmp_path / "traces").touch()
    with pytest.raises(RuntimeError, match=r"Cannot write to .*traces"):
        run(scene, "trace")
    monkeypatch.setenv("QUELL_STAGE", "denoise")
    with pytest.raises(RuntimeError, match="QUELL_STAGE is 'denoise'"):
        run(scene, "whole")
    assert not traced
    assert not list(tmp_path.rglob("*.exr"))


def test_a_trace_file_that_cannot_be_written_stops_the_shot(scene, tmp_path, traced):
    trace_file(tmp_path, 2).mkdir(parents=True)
    with pytest.raises(RuntimeError, match=r"could not keep frame 2.*0002\.exr"):
        run(scene, "trace")
    assert traced == [0, 1, 2]


def test_a_handlers_output_path_gets_no_noisy_frame(scene, tmp_path):
    def set_path(scene):
        scene.render.filepath = str(tmp_path / "by_handler" / "frame_")

    with renders.handling("render_pre", set_path):
        run(scene, "trace", 1)
    assert not (tmp_path / "by_handler").exists()


def test_the_button_is_no_stage(scene, tmp_path, monkeypatch):
    scene.quell.enabled = False
    noisy = renders.render(scene, tmp_path)[renders.LAYER]
    monkeypatch.setenv("QUELL_STAGE", "trace")
    bpy.ops.quell.denoise_render()
    ours = renders.result(scene, tmp_path)[renders.LAYER]["Combined"]
    np.testing.assert_array_equal(ours, renders.denoised(noisy, scene))
    assert not (tmp_path / "traces").exists()


def test_the_shot_check_reads_blenders_pngs(scene, tmp_path):
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "IMAGE"
    scene.render.image_settings.file_format, scene.quell.temporal = "PNG", 0
    run(scene, "whole")
    assert quell_command("review", tmp_path / "out").status == 0
    scene.cycles.samples = 8
    run(scene, "whole", 2)
    scene.quell.enabled = False
    run(scene, "whole", 3)
    assert quell_command("review", tmp_path / "out").errors == [
        "quell: error: Not denoised by Quell: frame 3.",
        "quell: error: Other settings in frame 2: samples 8, not 4.",
    ]
