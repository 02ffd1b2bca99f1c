"""`bpy.ops.quell.denoise_sequence()` on frames that Cycles has written."""

import bpy
import numpy as np
import pytest
from support.reviews import check_review, write_versions

from denoise_core.cli import main
from denoise_core.files.passes import read_passes


@pytest.fixture
def shot(scene, tmp_path):
    """The folder with frames 9 to 11, which the saved .blend file names by a relative path."""
    scene.frame_start, scene.frame_end = 9, 11
    scene.cycles.use_animated_seed = True
    scene.render.filepath = "//früh [1]/shot_###"
    bpy.context.preferences.filepaths.file_preview_type = "NONE"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.render.render(animation=True)
    return tmp_path / "früh [1]"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def combined(path):
    return read_passes(path)["ViewLayer", ""]["Combined"]


def test_the_scenes_output_comes_out_as_from_the_command_line(scene, shot, tmp_path):
    scene.quell.strength, scene.quell.temporal = 0.75, 1
    assert bpy.ops.quell.denoise_sequence() == {"FINISHED"}
    flags = ["--quality", "fast", "--prefilter", "fast", "--strength", "0.75", "--temporal", "1"]
    assert main(["denoise", str(shot), "-o", str(tmp_path / "cli"), *flags]) == 0
    assert names(shot / "denoised") == ["shot_009.exr", "shot_010.exr", "shot_011.exr"]
    for name in names(shot / "denoised"):
        denoised = combined(shot / "denoised" / name)
        assert np.array_equal(denoised, combined(tmp_path / "cli" / name))
        assert not np.array_equal(denoised, combined(shot / name))


def test_a_pattern_a_range_and_resuming(shot, tmp_path):
    paths = {"filepath": "//früh [1]/shot_###.exr", "output": "//clean/c.####.exr"}
    bpy.ops.quell.denoise_sequence(**paths, frames="10")
    assert names(tmp_path / "clean") == ["c.0010.exr"]
    (tmp_path / "clean/c.0011.exr").write_bytes((shot / "shot_009.exr").read_bytes())
    with pytest.raises(RuntimeError, match=r"c\.0011\.exr exists"):
        bpy.ops.quell.denoise_sequence(**paths, resume=True)
    done = (tmp_path / "clean/c.0010.exr").stat().st_ino
    with pytest.raises(RuntimeError, match=r"Failed: shot_012\.exr"):
        bpy.ops.quell.denoise_sequence(**paths, frames="9-12", resume=True, overwrite=True)
    assert names(tmp_path / "clean") == ["c.0009.exr", "c.0010.exr", "c.0011.exr"]
    assert (tmp_path / "clean/c.0010.exr").stat().st_ino == done


def test_an_add_ons_render_is_never_replaced_but_the_copy_of_one_is(scene, tmp_path):
    scene.quell.enabled, scene.frame_end = True, 1
    for folder in ("other", "shot"):
        scene.render.filepath = str(tmp_path / folder / "####")
        bpy.ops.render.render(animation=True)
    with pytest.raises(RuntimeError, match="no frame that Quell wrote"):
        bpy.ops.quell.denoise_sequence(output=str(tmp_path / "other"))
    bpy.ops.quell.denoise_sequence()
    output = tmp_path / "shot/denoised/0001.exr"
    copied, scene.quell.strength = combined(output), 0.5
    assert np.array_equal(copied, combined(tmp_path / "shot/0001.exr"))
    bpy.ops.quell.denoise_sequence(resume=True)
    assert not np.array_equal(combined(output), copied)


def test_a_bad_frame_is_named_and_stops_no_other(shot):
    (shot / "shot_010.exr").write_text("no image")
    with pytest.raises(RuntimeError, match=r"Denoised 2 of 3 files. Failed: shot_010\.exr"):
        bpy.ops.quell.denoise_sequence()
    assert names(shot / "denoised") == ["shot_009.exr", "shot_011.exr"]


def test_each_stereo_view_is_found(scene, tmp_path):
    scene.frame_end, scene.render.use_multiview = 1, True
    scene.render.image_settings.views_format = "INDIVIDUAL"
    bpy.ops.render.render(animation=True)
    bpy.ops.quell.denoise_sequence()
    assert names(tmp_path / "denoised") == ["frame_0001_L.exr", "frame_0001_R.exr"]


def test_nothing_rendered_and_a_video_are_explained(scene):
    with pytest.raises(RuntimeError, match=r"no file.*frame_####\.exr"):
        bpy.ops.quell.denoise_sequence()
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format = "FFMPEG"
    with pytest.raises(RuntimeError, match="is a video"):
        bpy.ops.quell.denoise_sequence()


@pytest.mark.parametrize("name", ["shot010", "shot010_##", "v000##_0", "100", "a#b_######.exr"])
def test_an_output_path_with_zeros_and_marks_is_found(scene, tmp_path, name):
    scene.frame_start, scene.frame_end, scene.render.filepath = 9, 10, str(tmp_path / name)
    bpy.ops.render.render(animation=True)
    frames = names(tmp_path)
    bpy.ops.quell.denoise_sequence(frames="9-10")
    assert names(tmp_path / "denoised") == frames


def test_blender_encodes_a_review(scene, quell, tmp_path):
    words = ["review", *write_versions(tmp_path), "-o", tmp_path / "review.mp4", "--fps", 25]
    assert (
        quell("denoise_core.cli").main(list(map(str, words)), quell("operators.movie").encode) == 0
    )
    check_review(tmp_path / "review.mp4", 126)
    assert list(bpy.data.scenes) == [scene]


def test_subpixels_apply_to_frames_of_that_many_times_the_size(scene, shot, capfd):
    scene.quell.subpixels = 2
    bpy.ops.quell.denoise_sequence(frames="9")
    assert combined(shot / "denoised/shot_009.exr").shape[:2] == (48, 64)
    assert "frames of 128 x 96 pixels" in "".join(capfd.readouterr())
    scene.render.resolution_percentage = 50
    bpy.ops.quell.denoise_sequence(frames="9")
    assert combined(shot / "denoised/shot_009.exr").shape[:2] == (24, 32)
