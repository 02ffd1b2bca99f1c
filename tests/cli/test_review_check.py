"""`quell review` passes no shot that is incomplete, and says what it has assumed."""

import numpy as np
import pytest
from support.files import (
    blender_channels,
    channels,
    quell,
    quick,
    write_exr,
    write_picture,
    write_shot,
)

from denoise_core.files.fields import add_fields
from denoise_core.files.image import read_header
from denoise_core.files.record import SHOT_FIELD, STATE_FIELD, record_of_a_render
from denoise_core.options import Options

NOISE = np.random.default_rng(0).random((24, 32, 3), np.float32)


def rendered(folder, numbers, name="f{:04}.exr", **given):
    """Frames with the metadata that the add-on gives them."""
    fields = record_of_a_render(Options(), ["ViewLayer.Combined"], {})
    fields |= {{"shot": SHOT_FIELD, "state": STATE_FIELD}[key]: given[key] for key in given}
    for number in numbers:
        add_fields(read_header(write_picture(folder / name.format(number), NOISE)), fields)


def faults(*words):
    ran = quell("review", *words)
    assert ran.status == bool(ran.errors)
    return [line.removeprefix("quell: error: ") for line in ran.errors]


@pytest.mark.parametrize("cut", [1, 12, 300])
@pytest.mark.parametrize("suffix", ["exr", "png", "jpg", "tif", "hdr", "pfm"])
def test_a_frame_that_is_cut_short_is_damaged(tmp_path, suffix, cut):
    write_shot(tmp_path / "in", [1])
    quick(tmp_path / "in", "-o", tmp_path / f"out/f####.{suffix}")
    (path,) = (tmp_path / "out").iterdir()
    assert not any("Cannot read" in each for each in faults(path.parent))
    path.write_bytes(path.read_bytes()[:-cut])
    (fault,) = faults(path.parent)
    assert fault.startswith(f"Cannot read {path}")


@pytest.mark.parametrize("suffix", ["exr", "png", "jpg"])
def test_the_recorded_step_tells_what_is_missing(tmp_path, suffix):
    rendered(tmp_path, [1, 3, 5], f"f{{:04}}.{suffix}", shot="1-5x1")
    assert faults(tmp_path) == ["Missing: frames 2,4."]
    assert faults(tmp_path, "--frames", "1-5x2") == []


@pytest.mark.parametrize(
    ("numbers", "shot", "missing"),
    [
        ([1, 3], "1-4x2", []),
        ([1, 5, 9], "1-9x2", ["Missing: frames 3,7."]),
        ([-7, -1], "-7--1x3", ["Missing: frame -4."]),
        ([2, 3, 7], "1-7x2", ["Missing: frame 5."]),
    ],
)
def test_frames_are_expected_where_the_shot_has_them(tmp_path, numbers, shot, missing):
    rendered(tmp_path, numbers, "f_{}.exr", shot=shot)
    assert faults(tmp_path) == missing


@pytest.mark.parametrize("given", [{}, {"shot": "nonsense"}, {"shot": "101-105x1"}])
def test_a_step_that_no_frame_tells_is_said_to_be_assumed(tmp_path, given):
    rendered(tmp_path, [1, 3, 5], **given)
    ran = quell("review", tmp_path)
    assert (ran.status, "a step of 2 was assumed" in ran.err) == (0, True)


def test_a_part_of_a_shot_passes_and_is_said_to_be_one(tmp_path):
    rendered(tmp_path, [2, 3], shot="1-4x1")
    ran = quell("review", tmp_path)
    assert (ran.status, "frames 1-4x1, and the files go from 2 to 3" in ran.err) == (0, True)
    rendered(tmp_path, [1, 4], shot="1-4x1")
    assert quell("review", tmp_path).err == "All frames are there, and denoised alike.\n"


def test_a_retake_is_told_and_passes(tmp_path):
    rendered(tmp_path, [1, 2, 5], state="a.blend 01")
    assert "state" not in quell("review", tmp_path).err
    rendered(tmp_path, [3, 4], state="a.blend 02")
    ran = quell("review", tmp_path)
    assert ran.status == 0
    assert "frames 1..2,5 from a.blend 01; frames 3..4 from a.blend 02." in ran.err


@pytest.mark.parametrize(
    ("name", "views"),
    [("f{{:04}}_{}.png", "LR"), ("f.{}.{{}}.exr", ["left", "right"]), ("f{{}}_{}.exr", "CLR")],
)
def test_each_view_of_a_stereo_shot_is_checked(tmp_path, name, views):
    shot, last = tmp_path / "shot", views[-1]
    shot.mkdir()
    for view in views:
        rendered(shot, [1, 2, 3], name.format(view))
    assert faults(shot) == []
    assert "the first is shown" in quell("review", shot, "-o", tmp_path / "sheet.png").err
    (shot / name.format(last).format(3)).unlink()
    write_picture(shot / name.format(last).format(1), NOISE)
    assert faults(shot) == [
        f"Missing: frame 3 of view {last}.",
        f"Not denoised by Quell: frame 1 of view {last}.",
    ]


@pytest.mark.parametrize("names", [("a{}_L.exr", "b{}_R.exr"), ("a{}.exr", "a{}.png")])
def test_two_shots_are_no_views(tmp_path, names):
    for name in names:
        rendered(tmp_path, [1, 2], name)
    assert "several shots" in quell("review", tmp_path).errors[0]


def test_a_frame_with_one_view_among_frames_with_two_is_named(tmp_path):
    both = channels("ViewLayer.Combined.left", NOISE) | channels("ViewLayer.Combined.right", NOISE)
    for number in 1, 2:
        write_exr(tmp_path / f"f{number}.exr", both, header={"multiView": ["left", "right"]})
    write_exr(tmp_path / "f3.exr", blender_channels())
    quick(tmp_path)
    assert faults(tmp_path / "denoised") == ["Other settings in frame 3: view count 1, not 2."]
