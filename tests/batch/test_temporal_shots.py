"""With `--temporal`, however a shot is cut into pieces, the files are those of one whole run."""

import numpy as np
import pytest
from support.files import (
    blender_channels,
    channels,
    contents,
    quick,
    read_exr,
    read_pass,
    write_exr,
)

NUMBERS = range(1, 8)


def write_frame(folder, number, size=(24, 32)):
    """Two layers of a still scene, with other noise in every frame."""
    planes = {}
    for seed, layer in enumerate(("front", "back")):
        planes |= blender_channels(seed, size, layer)
        planes |= channels(f"{layer}.Vector", np.zeros((*size, 4), np.float32), "XYZW")
        for letter in "RGB":
            noise = np.random.default_rng([number, ord(letter)]).uniform(0.7, 1.3, size)
            planes[f"{layer}.Combined.{letter}"] *= noise.astype(np.float32)
    return write_exr(folder / f"s{number}.exr", planes)


@pytest.fixture
def shot(tmp_path):
    for number in NUMBERS:
        write_frame(tmp_path / "in", number)
    return tmp_path / "in"


def denoised(shot, name, *words, status=0):
    ran = quick(shot, "--temporal", 2, "-o", shot.with_name(name), *words, status=status)
    return contents(shot.with_name(name)), {
        r["frame"]: " ".join(r["warnings"]) for r in ran.reports
    }


def test_chunks_and_a_resumed_run_equal_the_whole(shot):
    whole, _ = denoised(shot, "whole")
    assert len(whole) == len(NUMBERS)
    assert list(denoised(shot, "chunks", "--frames", "4")[0]) == ["s4.exr"]
    denoised(shot, "chunks", "--frames", "1,7")
    assert denoised(shot, "chunks", "--resume")[0] == whole

    ran = quick(shot / "s4.exr", "--temporal", 2)
    assert "no neighbours" in ran.err
    assert contents(shot / "denoised")["s4.exr"] != whole["s4.exr"]


@pytest.mark.parametrize("fault", ["unreadable", "another size", "denoised"])
def test_a_bad_neighbour_counts_as_a_missing_one(shot, fault):
    (shot / "s3.exr").unlink()
    without, warnings = denoised(shot, "without", "--frames", "2,5")
    assert all("3" in warnings[number] for number in (2, 5))

    path = write_frame(shot, 3, (24, 30) if fault == "another size" else (24, 32))
    if fault == "unreadable":
        path.write_bytes(path.read_bytes()[:-99])
    elif fault == "denoised":
        quick(path, "--in-place")
    files, warnings = denoised(shot, "with", "--frames", "2,5,6")
    assert all("3" in warnings[number] for number in (2, 5))
    assert "3" not in warnings[6]
    assert without.items() < files.items()

    def resumed():
        ran = quick(shot, "--temporal", 2, "-o", shot.with_name("with"), "--frames=2,6", "--resume")
        return {report["frame"]: report["status"] for report in ran.reports}

    assert resumed() == {2: "skipped", 6: "skipped"}
    write_frame(shot, 3)
    assert resumed() == {2: "denoised", 6: "skipped"}


def test_a_neighbour_missing_at_the_edge_of_a_chunk_is_named(shot):
    (shot / "s3.exr").unlink()
    assert "Frame 3 is missing" in denoised(shot, "out", "--frames", "5")[1][5]
    assert "missing" not in denoised(shot, "out", "--frames", "7")[1][7]


def test_in_place_is_refused(shot):
    before = contents(shot)
    assert "noisy neighbours" in quick(shot, "--temporal", 1, "--in-place", status=2).errors[0]
    assert contents(shot) == before


def test_a_shot_with_a_frame_step_is_denoised_like_any_other(shot):
    denoised(shot, "dense", "--frames", "4")
    for number in reversed(NUMBERS):
        (shot / f"s{number}.exr").rename(shot / f"s{number * 10 + 1}.exr")
    whole, warnings = denoised(shot, "whole")
    assert not any("left out" in each for each in warnings.values())
    assert denoised(shot, "chunk", "--frames", "41")[0]["s41.exr"] == whole["s41.exr"]
    assert contents(shot.with_name("dense"))["s4.exr"] == whole["s41.exr"]


@pytest.mark.parametrize("subpixels", [1, 2])
def test_a_data_window_that_follows_the_object_changes_nothing(tmp_path, subpixels):
    display = (0, 0), (47, 31)
    for number in 1, 2, 3:
        (_, planes), *_ = read_exr(write_frame(tmp_path / "made", number, (20, 24)))
        left, top = 4 * number, 2 * number
        window = {"displayWindow": display, "dataWindow": ((left, top), (left + 23, top + 19))}
        write_exr(tmp_path / "cropped" / f"s{number}.exr", planes, header=window)
        margins = (top, 12 - top), (left, 24 - left)
        padded = {name: np.pad(plane, margins) for name, plane in planes.items()}
        write_exr(tmp_path / "full" / f"s{number}.exr", padded)
    for name in "cropped", "full":
        _, warnings = denoised(tmp_path / name, f"{name}_out", "--subpixels", subpixels)
        assert "left out" not in warnings[2]
    ours, full = (
        read_pass(tmp_path / f"{n}_out/s2.exr", "front.Combined") for n in ("cropped", "full")
    )
    window = np.s_[4 // subpixels : 24 // subpixels, 8 // subpixels : 32 // subpixels]
    np.testing.assert_array_equal(ours, full[window])
