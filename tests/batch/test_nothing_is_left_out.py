"""Every picture is found and gets its own guides, and a frame that is not there is a failure."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support.files import channels, quick, write_exr, write_picture, write_shot
from support.pictures import noisy_render

from denoise_core import denoise_files
from denoise_core.batch.arguments import ShotArguments
from denoise_core.batch.plan import plan_shots

COLOR, ALBEDO, NORMAL = noisy_render(24, 32)
SLOPES = np.dstack([*np.mgrid[1:25, 1:33], np.full((24, 32), 7)]).astype(np.float32) / 40
GREY = [0, 0, 0]


def write(folder, files):
    for name, pixels in files.items():
        write_exr(folder / f"{name}.exr", channels("", pixels))


def planned(folder, **keywords):
    """The guides of each picture."""
    plan = plan_shots(ShotArguments.of(folder, **keywords))
    return {job.source.stem: [p.stem for p in job.guide_files.values()] for job in plan.wanted}


@pytest.mark.parametrize(
    ("name", "pixels", "is_picture"),
    [
        ("morning_mist_0001", COLOR, True),
        ("morning_mist_0001", SLOPES, True),
        ("morning_mist_0001", COLOR[..., GREY], True),
        ("normal_day_0001", COLOR, True),
        ("slow_motion_0001", COLOR, True),
        ("p01_lake_0001", SLOPES, True),
        ("normal/lake_0001", COLOR, True),
        ("Paranormal_0001", COLOR, True),
        ("Paranormal_0007", np.full_like(COLOR, 0.577), True),
        ("Paranormal/0001", COLOR, True),
        ("abnormal_0001", 0 * COLOR, True),
        ("depths_0001", COLOR, True),
        ("depths_0001", SLOPES, True),
        ("the_depths_0001", SLOPES[..., GREY], True),
        ("Cryptozoo_0001", COLOR, True),
        ("denoisingtest_0001", SLOPES, True),
        ("mynormal0001", NORMAL, False),
        ("lineardepth0001", 20 * SLOPES[..., GREY], False),
        ("depthmap0001", SLOPES[..., GREY], False),
        ("cryptoobject0001", COLOR, False),
        ("lake_mist_0001", SLOPES[..., GREY], False),
        ("lake_depth_v2.0001", SLOPES * np.float32([1, 0, 0]), False),
        ("lake_position_0001", SLOPES, False),
        ("lake_vector_0001", COLOR - 1, False),
        ("Normal0001_L", COLOR, False),
        ("NormalWorld0001", NORMAL, False),
        ("lake_worldnormal_0001", NORMAL / 2 + 0.5, False),
        ("normal/lake_0001", NORMAL, False),
        ("Normal/Image0001", NORMAL, False),
        ("albedo_lake_0001", ALBEDO, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_pixels_tell_a_pass_from_a_shot_with_its_name(tmp_path, name, pixels, is_picture):
    write(tmp_path, {name: pixels, "other_0007": COLOR})
    assert (Path(name).name in planned(tmp_path, recursive=True)) == is_picture


@pytest.mark.parametrize("shot", ["Paranormal", "depths"])
def test_a_shot_that_has_a_pass_inside_its_name_gets_guides_and_is_none(tmp_path, shot):
    guides = {f"{shot}_Albedo_0001": ALBEDO, f"{shot}_Normal_0001": NORMAL}
    write(tmp_path, {f"{shot}_0001": COLOR, **guides, "Image_0001": COLOR, "Albedo_0001": ALBEDO})
    assert planned(tmp_path) == {f"{shot}_0001": list(guides), "Image_0001": ["Albedo_0001"]}


def test_in_place_spares_what_may_be_noisy_data(tmp_path):
    write(tmp_path, {"lake_mist_0001": COLOR[..., GREY]})
    assert "no picture" in quick(tmp_path, "--in-place", status=1).errors[0]


def test_channels_that_are_named_for_data_tell_too(tmp_path):
    write_exr(tmp_path / "extra_0001.exr", channels("Depth", COLOR))
    assert "no picture" in quick(tmp_path, "--in-place", status=1).errors[0]


def test_packed_normals_in_a_png_are_data(tmp_path):
    packed = (NORMAL * 127 + 128).clip(0, 255).astype(np.uint8)
    write_picture(tmp_path / "lake_normal_L.png", packed)
    assert "no picture" in quick(tmp_path, status=1).errors[0]


@pytest.mark.parametrize("frames", [[1], [1, 2]])
@pytest.mark.parametrize(
    "form", ["sh{shot}0_{kind}{frame}", "{kind}.{frame}_v{shot}", "{shot}_{kind}{frame}"]
)
def test_each_shot_gets_its_own_guides(tmp_path, form, frames):
    passes, wanted = {"Image": COLOR, "Albedo": ALBEDO, "Normal": NORMAL}, {}
    for shot in ("01", "02"):
        for frame in frames:
            names = [form.format(shot=shot, kind=kind, frame=f"{frame:04}") for kind in passes]
            write(tmp_path, dict(zip(names, passes.values(), strict=True)))
            wanted[names[0]] = names[1:]
    assert planned(tmp_path) == wanted


def test_guides_are_lent_only_where_they_can_belong_to_no_other_shot(tmp_path):
    write(tmp_path, {"lake_0001": COLOR, "Albedo0001": ALBEDO})
    assert planned(tmp_path) == {"lake_0001": ["Albedo0001"]}
    write(tmp_path, {"hill_0001": COLOR})
    assert planned(tmp_path) == {"lake_0001": [], "hill_0001": []}


def test_guides_may_repeat_the_name_of_the_pictures_pass(tmp_path):
    write(tmp_path, {"a_beauty.1": COLOR, "a_beauty_albedo.1": ALBEDO, "a_beauty_N.1": NORMAL})
    assert planned(tmp_path) == {"a_beauty.1": ["a_beauty_albedo.1", "a_beauty_N.1"]}


def test_a_frame_without_the_guide_of_its_sequence_fails(tmp_path):
    write(tmp_path, {"Image0001": COLOR, "Image0002": COLOR, "Albedo0001": ALBEDO})
    assert "Albedo0002.exr" in quick(tmp_path, status=1).errors[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_linked_folders_are_taken_once(tmp_path):
    show = tmp_path / "show"
    for folder in (show / "b", tmp_path / "store", tmp_path / "unrelated"):
        write_shot(folder, [1])
    links = {"a": "b", "c": "../store", "b/show": "..", "up": "..", "../store/back": show}
    for name, target in links.items():
        (show / name).symlink_to(target)
    ran = quick(show, "--recursive", "-o", tmp_path / "out", "--dry-run")
    assert [Path(each["output"]).parent.name for each in ran.reports] == ["b", "c"]


@pytest.mark.parametrize("dry_run", [False, True])
def test_each_sequence_tells_its_missing_frames(tmp_path, dry_run):
    write_shot(tmp_path, [1, 2], "s{:03}_L.exr")
    write_shot(tmp_path, [1], "s{:03}_R.exr")
    results = denoise_files(tmp_path, frames=[1, 2], dry_run=dry_run, quality="fast")
    failed = [(each.input.name, each.frame) for each in results if each.status == "failed"]
    assert (failed, len(results)) == ([("s002_R.exr", 2)], 4)


def test_a_huge_range_names_its_first_missing_frames(tmp_path):
    write_shot(tmp_path, [1])
    *missing, _ = denoise_files(tmp_path, frames=range(1, 10**15), dry_run=True)
    assert [each.frame for each in missing] == list(range(2, 102))
    assert "More frames" in missing[-1].message
