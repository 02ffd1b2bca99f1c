"""Inputs are safe, and an output appears whole or not at all."""

import signal
import sys
import time

import numpy as np
import pytest
from support.files import (
    changed_channels,
    contents,
    quick,
    start_quick,
    write_picture,
    write_shot,
)

from denoise_core.files import atomic

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, limits and links")


@posix
def test_no_path_to_an_input_is_overwritten(tmp_path):
    first, second = write_shot(tmp_path / "in", [1, 2])
    (tmp_path / "link").symlink_to(tmp_path / "in")
    (tmp_path / "soft.exr").symlink_to(first)
    (tmp_path / "hard.exr").hardlink_to(first)
    before = contents(tmp_path / "in")
    for words in [
        (first, "-o", first),
        (first, "-o", tmp_path / "in/new/../shot_0001.exr"),
        (first.parent, "-o", tmp_path / "link"),
        (first, "-o", tmp_path / "soft.exr"),
        (first, "-o", tmp_path / "hard.exr"),
        (first, "--albedo-file", second, "-o", second),
        (first.parent, "--frames", "1", "-o", second),
    ]:
        assert "would overwrite the input" in quick(*words, status=2).errors[0]
    assert contents(tmp_path / "in") == before


def test_two_inputs_never_share_an_output(tmp_path):
    a, b = (write_shot(tmp_path / name, [1], name + "_{}.exr")[0] for name in "ab")
    twin = write_shot(tmp_path / "b", [1], "a_{}.exr")[0]
    for words in [(a, twin, "-o", "out/"), (a, b, "-o", "out/x.exr"), (a, b, "-o", "out/##.exr")]:
        ran = quick(*words[:-1], f"{tmp_path}/{words[-1]}", status=2)
        assert "would both be written" in ran.errors[0]
    assert not (tmp_path / "out").exists()
    assert len(quick(a, a.parent, a.parent / "../a/a_#.exr").reports) == 1


@posix
def test_in_place_equals_a_copy_keeps_the_mode_and_can_be_repeated(tmp_path):
    (source,) = write_shot(tmp_path, [1])
    source.chmod(0o640)
    quick(source)
    for status in ("denoised", "skipped"):
        assert quick(source, "--in-place", "--resume").reports[0]["status"] == status
        assert contents(tmp_path) == contents(tmp_path / "denoised")
    assert source.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("suffix", ["exr", "png", "tif", "jpg"])
def test_only_quells_own_files_are_replaced(tmp_path, suffix):
    noise, out = np.random.default_rng(0).random((24, 32, 3), np.float32), tmp_path / "out"
    source, target = write_picture(tmp_path / f"a.{suffix}", noise), out / f"a.{suffix}"
    out.mkdir()
    theirs = write_picture(target, noise / 2).read_bytes()
    for words in [(), ("--resume",), ("--dry-run",)]:
        assert "--overwrite" in quick(source, "-o", out, *words, status=2).errors[0]
    assert target.read_bytes() == theirs
    quick(source, "-o", out, "--overwrite")
    ours = target.read_bytes()
    for earlier, words in [(ours, ()), (b"", ()), (ours[:-99], ["--resume"]), (b"?", ["--resume"])]:
        target.write_bytes(earlier)
        quick(source, "-o", out, *words)
        assert target.read_bytes() == ours


@pytest.mark.parametrize("suffix", ["hdr", "pfm", "bmp", "tga"])
def test_a_file_that_can_hold_no_record_is_replaced_only_on_request(tmp_path, suffix):
    noise = np.random.default_rng(0).random((24, 32, 3), np.float32)
    source, target = write_picture(tmp_path / f"a.{suffix}", noise), tmp_path / f"studio.{suffix}"
    theirs = write_picture(target, noise / 2).read_bytes()
    for words in [(), ("--resume",), ("--dry-run",)]:
        assert "--overwrite" in quick(source, "-o", target, *words, status=2).errors[0]
    assert target.read_bytes() == theirs
    quick(source, "-o", target, "--overwrite")
    assert target.read_bytes() != theirs


def test_a_render_that_is_cut_short_is_no_damaged_output(tmp_path):
    (source,), (theirs,) = (write_shot(tmp_path / name, [1]) for name in "ab")
    theirs.write_bytes(theirs.read_bytes()[:-99])
    assert "--overwrite" in quick(source, "-o", theirs, "--resume", status=2).errors[0]


@posix
@pytest.mark.parametrize("words", [(), ("--frames", "2"), ("--resume",)])
def test_of_an_output_that_is_a_link_only_the_link_is_replaced(tmp_path, words):
    write_shot(tmp_path, [1, 2])
    quick(tmp_path)
    whole, link = contents(tmp_path / "denoised"), tmp_path / "denoised/shot_0002.exr"
    link.unlink()
    link.symlink_to("shot_0001.exr")
    quick(tmp_path, *words)
    assert contents(tmp_path / "denoised") == whole


@posix
def test_in_place_keeps_held_frames_and_spares_what_lies_elsewhere(tmp_path):
    (first,), (elsewhere,) = write_shot(tmp_path / "a", [1]), write_shot(tmp_path / "b", [3])
    held, borrowed = first.with_name("shot_0002.exr"), first.with_name("shot_0003.exr")
    held.symlink_to(first.name)
    borrowed.symlink_to(elsewhere)
    before = contents(elsewhere.parent)
    ran = quick(first.parent, "--in-place")
    assert [each["frame"] for each in ran.reports if each["status"] == "denoised"] == [1, 3]
    assert held.is_symlink()
    assert contents(elsewhere.parent) == before
    assert len(changed_channels(elsewhere, borrowed)) == 3


def test_an_output_that_cannot_be_made(tmp_path):
    (source,) = write_shot(tmp_path, [1])
    (tmp_path / "denoised").write_text("a file")
    assert "Cannot write" in quick(source, status=1).errors[0]
    assert (tmp_path / "denoised").read_text() == "a file"


@posix
@pytest.mark.parametrize("suffix", ["exr", "png", "tif", "jpg", "hdr", "pfm"])
def test_a_full_disk_leaves_the_older_output(tmp_path, suffix):
    import resource

    noise = np.random.default_rng(0).random((48, 64, 3), np.float32)
    source = write_picture(tmp_path / f"a.{suffix}", noise)
    quick(source)
    older = contents(tmp_path / "denoised")
    usual, size = resource.getrlimit(resource.RLIMIT_FSIZE), len(older[source.name])
    for room in (100, size // 2, size - 30, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            ran = quick(source, *["--overwrite"] * (suffix in ("hdr", "pfm")), status=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert "Cannot write" in ran.errors[0]
        assert contents(tmp_path / "denoised") == older


@posix
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_run_that_is_stopped_while_writing_resumes(tmp_path, monkeypatch, name, status):
    monkeypatch.setattr(atomic, "_LIVELY_SECONDS", 0)
    sources, out = write_shot(tmp_path, range(1, 6), size=(160, 160)), tmp_path / "denoised"
    with start_quick(tmp_path) as process:
        while not list(out.glob("*.partial")):
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(getattr(signal, name))
        said = process.communicate(timeout=120)[1]
    assert process.returncode == status
    assert "Traceback" not in said
    for output in out.glob("*.exr"):
        assert len(changed_channels(tmp_path / output.name, output)) == 3
    quick(tmp_path, "--resume")
    assert sorted(contents(out)) == [source.name for source in sources]
