"""Data files, resuming, folders in folders, and the same from Python."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support.files import (
    ENVIRONMENT,
    blender_channels,
    channels,
    contents,
    expected,
    quell,
    quick,
    read_exr,
    read_pass,
    write_exr,
    write_shot,
)
from support.pictures import noisy_render

from denoise_core import Cancelled, Denoiser, denoise_files
from denoise_core.batch import per_file
from denoise_core.files import atomic
from denoise_core.passes import recombine
from denoise_core.temporal import neighbourhood, prepared

QUICK = {"quality": "fast", "prefilter": "fast", "threads": 1, "backend": "cpu"}
COLOR, ALBEDO, NORMAL = noisy_render(24, 32)
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and Linux's limits")


def statuses(ran):
    return {each["frame"]: each["status"] for each in ran.reports}


def redone(*words):
    return sorted(
        n for n, status in statuses(quick(*words, "--resume")).items() if status == "denoised"
    )


@pytest.mark.parametrize(
    "name",
    [
        "{}0001.exr",
        "{}0001_L.exr",
        "sh010_{}.0001.exr",
        "{}_morning_mist_v2.0001.exr",
        "{}/0001_left.exr",
        "{}/Image0001.exr",
    ],
)
@pytest.mark.parametrize("given", ["folder", "each"])
def test_data_files_stay_as_they_are_and_serve_as_guides(tmp_path, name, given):
    passes = {"Image": COLOR, "Denoising Albedo": ALBEDO, "Denoising Normal": NORMAL}
    passes |= {"Depth": COLOR * 9, "Normal": -NORMAL, "CryptoObject00": ALBEDO, "DiffCol": ALBEDO}
    paths = [write_exr(tmp_path / name.format(k), channels("", v)) for k, v in passes.items()]
    before = [path.read_bytes() for path in paths]
    ran = quick(*(paths if given == "each" else [tmp_path, "--recursive"]), "--in-place")
    assert [path.read_bytes() for path in paths[1:]] == before[1:]
    assert sorted(each["status"] for each in ran.reports) == ["denoised", *["skipped"] * 6]
    np.testing.assert_array_equal(read_pass(paths[0], ""), expected(COLOR, ALBEDO, NORMAL))


def test_data_is_denoised_only_when_it_alone_is_named(tmp_path):
    mist = write_exr(tmp_path / "Mist0001.exr", channels("", COLOR))
    assert "no picture" in quick(tmp_path, status=1).errors[0]
    assert quick(mist).reports[0]["status"] == "denoised"
    depth = write_exr(tmp_path / "Depth0001.exr", channels("", COLOR))
    assert "no picture" in quick(mist, depth, "--in-place", status=1).errors[0]
    write_shot(tmp_path / "a", [1], "slow_motion_{}.exr")
    assert quick(tmp_path / "a").reports[0]["status"] == "denoised"


@pytest.mark.parametrize("moment", ["write_denoised", "made_from"])
def test_a_frame_that_is_rendered_again_meanwhile_stays(tmp_path, monkeypatch, moment):
    (source,), work = write_shot(tmp_path, [1]), getattr(per_file, moment)
    newer = write_exr(tmp_path / "new" / "frame.exr", blender_channels(7)).read_bytes()
    monkeypatch.setattr(
        per_file, moment, lambda *given: (source.write_bytes(newer), work(*given))[1]
    )
    assert "changed while" in quick(source, "--in-place", status=1).errors[0]
    assert contents(tmp_path) == {source.name: newer}


def test_resume_redoes_exactly_what_is_stale(tmp_path):
    shot, out = tmp_path / "in", tmp_path / "out"
    sources, words = write_shot(shot, range(1, 7)), (shot, "-o", out, "--temporal", 1)
    quick(*words)
    os.utime(sources[0])
    assert redone(*words) == []
    write_exr(sources[2], blender_channels(99))
    assert redone(*words) == [2, 3, 4]
    write_shot(shot, [7])
    assert redone(*words) == [6, 7]
    sources[0].unlink()
    assert redone(*words) == [2]
    (out / sources[3].name).write_bytes((out / sources[3].name).read_bytes()[:-50])
    damaged = bytearray((out / sources[4].name).read_bytes())
    damaged[-3000:-2990] = bytes(10)
    (out / sources[4].name).write_bytes(damaged)
    assert redone(*words) == [4, 5]
    for change in ("--strength", 0.5), ("--normal", "none"), ("--drop", "guides"):
        assert len(redone(*words, *change)) == 6
        assert redone(*words, *change) == []


def test_a_run_that_ends_leaves_the_file_that_another_is_writing(tmp_path, monkeypatch):
    (source,), waits = write_shot(tmp_path, [1]), []
    target = tmp_path / "denoised" / source.name
    with atomic.replacing(target) as partial:

        def sleep(seconds):  # The other run stalls all through this one, and goes on only now.
            waits.append(seconds)
            partial.write_text("whole")

        monkeypatch.setattr(atomic, "time", SimpleNamespace(monotonic=lambda: 0, sleep=sleep))
        quick(source)
    assert waits == [atomic._LIVELY_SECONDS]
    assert contents(target.parent) == {source.name: b"whole"}


@pytest.mark.parametrize(
    "failure", [MemoryError(), RuntimeError("can't start new thread")], ids=repr
)
@pytest.mark.parametrize(
    "place",
    [
        (recombine, "_shaped_like"),
        (prepared, "_surfaces_and_motion_features"),
        (neighbourhood, "compare"),
    ],
)
def test_a_frame_without_enough_memory_fails_alone(tmp_path, monkeypatch, place, failure):
    work, calls = getattr(*place), []

    def once(*given):
        calls.append(1)
        if len(calls) == 1:
            raise failure
        return work(*given)

    write_shot(tmp_path, range(4))
    monkeypatch.setattr(*place, once)
    ran = quick(tmp_path, "--temporal", 1, status=1)
    assert all("not enough memory" in error for error in ran.errors)
    assert [statuses(ran)[number] for number in (0, 2, 3)] == ["failed", "denoised", "denoised"]


@linux
def test_a_denoiser_works_after_a_fork_in_the_middle_of_a_picture():
    script = """if True:
        import os, signal, threading, numpy as np, denoise_core
        denoiser, image = denoise_core.Denoiser(backend="cpu"), np.ones((64, 64, 3), np.float32)
        inside, forked = threading.Event(), threading.Event()
        wait = lambda done: (inside.set(), forked.wait())
        thread = threading.Thread(target=lambda: denoiser.denoise(image, progress=wait))
        thread.start(), inside.wait()
        if not os.fork():
            signal.alarm(60)
            fresh = denoise_core.denoise(image, backend="cpu")
            os._exit(int((denoiser.denoise(image) != fresh).any()))
        forked.set(), thread.join()
        raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, check=True)


def test_recursive_mirrors_the_folders_and_keeps_shots_apart(tmp_path):
    show = tmp_path / "show"
    for folder, numbers in {"a/1": [1, 2], "a/2": [3], "b": [1], ".trash": [1]}.items():
        write_shot(show / folder, numbers)
    for _ in "first", "not its own outputs":
        assert len(quick(show, "--recursive", "-o", show / "out", "--temporal", 1).reports) == 4
    written = sorted(
        str(path.relative_to(show / "out").parent) for path in show.glob("out/**/*.exr")
    )
    assert written == ["a/1", "a/1", "a/2", "b"]
    quick(show / "a/2", "-o", tmp_path / "alone", "--temporal", 1)
    assert contents(tmp_path / "alone") == contents(show / "out/a/2")


def test_drop_leaves_passes_out(tmp_path):
    extra = channels("ViewLayer.Noisy Image", np.dstack([COLOR, COLOR[..., 0] ** 0]))
    planes = blender_channels() | extra | channels("ViewLayer.Depth", COLOR[..., :1], "Z")
    source, target = write_exr(tmp_path / "a.exr", planes), tmp_path / "out.exr"

    def kept(words):
        quick(source, "-o", target, "--drop", words)
        return {name.split(".")[1] for name in read_exr(target)[0][1]}

    assert kept("guides") == {"Combined", "Noisy Image", "Depth"}
    assert kept("noisy, depth") == {"Combined", "Denoising Albedo", "Denoising Normal"}
    assert "no pass 'Dpth'" in quick(source, "--drop", "Dpth", status=1).errors[0]
    assert "picture itself" in quick(source, "--drop", "Combined", status=1).errors[0]


def test_half_floats_that_are_denoised_where_they_lie_add_up(tmp_path):
    groups = {"ViewLayer.Combined_a": COLOR * 0.25, "ViewLayer.Combined_b": COLOR * 0.75}
    planes = blender_channels() | {
        k: v for n, p in groups.items() for k, v in channels(n, p).items()
    }
    halves = {name: plane.astype(np.float16) for name, plane in planes.items()}
    results = []
    for name, each in {
        "half": halves,
        "float": {k: np.float32(v) for k, v in halves.items()},
    }.items():
        quick(write_exr(tmp_path / f"{name}.exr", each), "--passes", "all")
        path = tmp_path / "denoised" / f"{name}.exr"
        results.append([np.float32(read_pass(path, n)) for n in ("ViewLayer.Combined", *groups)])
    np.testing.assert_allclose(*results, rtol=3e-3, atol=1e-5)
    np.testing.assert_allclose(results[0][0], sum(results[0][1:]), rtol=2e-3, atol=1e-5)


def test_a_dry_run_tells_and_writes_nothing(tmp_path):
    write_shot(tmp_path, [1, 2])
    first, _ = quick(tmp_path, "--dry-run").reports
    assert (first["status"], first["passes"]) == ("planned", ["ViewLayer.Combined"])
    assert first["guides"] == ["ViewLayer.Denoising Albedo", "ViewLayer.Denoising Normal"]
    ran = quell("denoise", tmp_path, "--dry-run")
    assert "Would denoise 2 of 2" in ran.err
    assert "Peak memory" in ran.err
    assert not (tmp_path / "denoised").exists()


def test_denoise_files_is_the_command(tmp_path):
    shot = tmp_path / "in"
    write_shot(shot, range(1, 5))[3].write_text("cut")
    reports = quick(
        shot, "-o", tmp_path / "out", "--temporal", 1, "--frames", "2-4", status=1
    ).reports
    theirs, heard = contents(tmp_path / "out"), []
    shutil.rmtree(tmp_path / "out")
    results = denoise_files(
        shot, tmp_path / "out", temporal=1, frames=range(2, 5), on_result=heard.append, **QUICK
    )
    assert contents(tmp_path / "out") == theirs
    assert results == heard
    assert [(r.frame, r.status, r.message) for r in results] == [
        (r["frame"], r["status"], r["message"]) for r in reports
    ]

    def cancel(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        denoise_files([shot], tmp_path / "never", progress=cancel, **QUICK)
    assert not (tmp_path / "never").exists()


def test_a_sequence_of_arrays_equals_one_of_files(tmp_path):
    write_shot(tmp_path, range(3))
    results = denoise_files(tmp_path, temporal=1, **QUICK)
    names = ("Combined", "Denoising Albedo", "Denoising Normal")
    frames = (
        {n: each[::-1] for n, each in zip(names, noisy_render(24, 32, seed), strict=True)}
        for seed in range(3)
    )
    for clean, result in zip(
        Denoiser(**QUICK).denoise_sequence(frames, temporal=1), results, strict=True
    ):
        np.testing.assert_array_equal(
            clean["Combined"][::-1], read_pass(result.output, "ViewLayer.Combined")
        )
