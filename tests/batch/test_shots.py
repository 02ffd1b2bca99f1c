"""Whole shots: which files are read, where they go, and what is said about them."""

import os
import re
import sys
import threading
import weakref

import numpy as np
import pytest
from support.files import (
    channels,
    contents,
    expected,
    quell,
    quick,
    read_pass,
    start_quick,
    write_exr,
    write_shot,
)
from support.pictures import noisy_render

from denoise_core import Cancelled, denoise_files
from denoise_core.batch import streaming
from denoise_core.batch.arguments import ShotArguments
from denoise_core.batch.plan import plan_shots

OPTIONS = {"quality": "fast", "prefilter": "fast", "threads": 1, "backend": "cpu"}


def planned(*inputs, **keywords):
    plan = plan_shots(ShotArguments.of(inputs, **keywords))
    return {job.number: (job.source.name, job.target) for job in plan.wanted}


@pytest.mark.parametrize(
    "form", ["", "*.exr", "*_*.e[x]r", "{}_####.exr", "{}_%04d.exr", "{}_#.exr"]
)
@pytest.mark.parametrize("word", ["shot", "镜头 [a] #2 50%d é"])
def test_each_way_to_name_a_shot(tmp_path, form, word):
    folder = tmp_path / word
    names = {n: write_shot(folder, [n], word + "_{:04d}.exr")[0].name for n in (-2, 3, 9, 12345)}
    for stray in (".hidden_0001.exr", "notes.txt"):
        (folder / stray).write_text("no frame")
    if form == "*_*.e[x]r" and "[" in word:
        form = f"{word}_*.exr"
    found = planned(folder / form.format(word))
    if form == "{}_#.exr":  # the unpadded frame fits exactly
        names = {12345: names[12345]}
    assert found == {n: (name, folder / "denoised" / name) for n, name in names.items()}


def test_odd_letters_in_paths_reach_the_files(tmp_path):
    (source,) = write_shot(tmp_path / "кадр [1] 100%", [1], "镜头 #%s {:04d}.exr")
    quick(source, "-o", tmp_path / "ü {0} #1" / "take #2 100%done.exr")
    assert list(contents(tmp_path / "ü {0} #1")) == ["take #2 100%done.exr"]


@pytest.mark.parametrize(
    ("output", "names"),
    [
        ("out", ["out/shot_-001.exr", "out/shot_0002.exr"]),
        ("v1.ab/", ["v1.ab/shot_-001.exr", "v1.ab/shot_0002.exr"]),
        ("out/a.###.exr", ["out/a.-001.exr", "out/a.002.exr"]),
        ("%d.png", ["-1.png", "2.png"]),
    ],
)
def test_outputs(tmp_path, output, names):
    found = planned(*write_shot(tmp_path, [-1, 2]), output=f"{tmp_path}/{output}")
    assert [target for _, target in found.values()] == [tmp_path / name for name in names]


def test_frames_with_gaps_and_negative_numbers(tmp_path):
    write_shot(tmp_path, [-3, -1, 0, 2, 5])
    ran = quick(tmp_path, "--frames", "-3-1x2,5", status=1)
    assert [report["frame"] for report in ran.reports] == [1, -3, -1, 5]
    assert ran.errors == [f"quell: error: {tmp_path / 'shot_0001.exr'}: Frame 1 does not exist."]
    assert len(contents(tmp_path / "denoised")) == 3
    assert "from -3 to 5" in quick(tmp_path, "--frames", "6-999999999999", status=1).errors[0]


def test_one_bad_frame_does_not_stop_the_rest(tmp_path):
    write_shot(tmp_path, [1, 2, 3])[1].write_text("cut")
    ran = quick(tmp_path, status=1)
    assert [report["status"] for report in ran.reports] == ["denoised", "failed", "denoised"]
    assert "Denoised 2 of 3 files. Failed: shot_0002.exr." in ran.err
    for number in (1, 3):
        result = read_pass(tmp_path / f"denoised/shot_{number:04d}.exr", "ViewLayer.Combined")
        np.testing.assert_array_equal(result, expected(*noisy_render(24, 32, number)))
    percents = [int(text) for text in re.findall(r"^Progress: (\d+)%$", ran.err, re.MULTILINE)]
    assert percents == sorted(set(percents))
    assert percents[-1] == 100


def test_guides_in_sequences_of_their_own(tmp_path):
    for number in (1, 2, 3):
        color, albedo, _ = noisy_render(24, 32, number)
        write_exr(tmp_path / f"c.{number:03d}.exr", channels("", color))
        if number < 3:
            write_exr(tmp_path / f"a.{number}.exr", channels("", albedo))
    ran = quick(tmp_path, "--albedo-file", tmp_path / "a.#.exr", status=1)
    assert [report["status"] for report in ran.reports] == ["denoised", "denoised", "failed"]
    assert "a.3.exr" in ran.errors[0]
    result = read_pass(tmp_path / "denoised/c.002.exr", "")
    np.testing.assert_array_equal(result, expected(*noisy_render(24, 32, 2)[:2]))


def test_resume_fills_gaps_and_placeholders(tmp_path):
    write_shot(tmp_path, [1, 2, 3])
    quick(tmp_path)
    whole = contents(tmp_path / "denoised")
    (tmp_path / "denoised/shot_0002.exr").unlink()
    (tmp_path / "denoised/shot_0003.exr").write_bytes(b"")
    ran = quick(tmp_path, "--resume")
    assert [report["status"] for report in ran.reports] == ["skipped", "denoised", "denoised"]
    assert contents(tmp_path / "denoised") == whole


@pytest.mark.parametrize(
    "words",
    [
        ("--quality", "great"),
        ("--temporal", "9"),
        ("--frames", "x"),
        ("--no-such-flag",),
        ("--in-place", "-o", "x"),
        ("-o", "x.doc"),
    ],
    ids=" ".join,
)
def test_wrong_usage(tmp_path, words):
    write_shot(tmp_path, [1])
    ran = quell("denoise", tmp_path, *words)
    assert ran.status == 2
    assert "error" in ran.err


def test_cancelling_keeps_what_is_done(tmp_path):
    write_shot(tmp_path, range(1, 7))

    def progress(fraction):
        if fraction > 0.4:
            raise Cancelled

    with pytest.raises(Cancelled):
        denoise_files(tmp_path, progress=progress, **OPTIONS)
    assert sorted(contents(tmp_path / "denoised")) == ["shot_0001.exr", "shot_0002.exr"]


def test_files_are_read_and_written_during_denoising_and_then_let_go(tmp_path, monkeypatch):
    write_shot(tmp_path, range(1, 13))
    alive, most = weakref.WeakSet(), []
    read, written, met = {3: threading.Event()}, threading.Event(), threading.Event()
    load, save = streaming.load, streaming.save

    def watched_load(job, shot):
        source = load(job, shot)
        alive.add(source.source.image)
        most.append(len(alive))
        read.get(job.number, threading.Event()).set()
        return source

    def slow_save(file, *rest):
        assert file.job.number > 1 or met.wait(60)
        written.set()
        return save(file, *rest)

    def progress(fraction):
        if fraction > 1.01 / 12 and not met.is_set():  # while frame 2 is denoised
            assert read[3].wait(60)
            assert not written.is_set()
            met.set()

    monkeypatch.setattr(streaming, "load", watched_load)
    monkeypatch.setattr(streaming, "save", slow_save)
    denoise_files(tmp_path, progress=progress, **OPTIONS)
    assert max(most) <= 4


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    import termios

    write_shot(tmp_path, [1])
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with start_quick(tmp_path, stderr=theirs) as process:
        assert process.wait(120) == 0
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert re.search(r"0% \|.*\| 0 files done.* left", shown)
    assert "Progress:" not in shown
