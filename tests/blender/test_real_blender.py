"""What the `bpy` module cannot show: a window, an interrupt, and the command line's frame range."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import renders

from denoise_core.files.passes import read_passes

BLENDER = os.environ.get("QUELL_TEST_BLENDER")
ADDON = "bl_ext.user_default.quell"
INTERRUPT = (
    f"import signal; from {ADDON}.denoise_core.filter.runner import Runner; run = Runner.run;"
    "Runner.run = lambda *given: (setattr(Runner, 'run', run),"
    "signal.raise_signal(signal.SIGINT), print('Interrupted'), run(*given))"
)

pytestmark = pytest.mark.skipif(not BLENDER, reason="QUELL_TEST_BLENDER names no executable")


def blender(folder, *arguments, status=0, launcher=()):
    command = [
        *launcher,
        "timeout",
        "--kill-after=5",
        "180",
        BLENDER,
        "--addons",
        ADDON,
        *arguments,
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert status is None or done.returncode == status, said
    return said


@pytest.fixture
def shot(scene, tmp_path):
    scene.quell.enabled, scene.quell.temporal = True, 1
    renders.animate(scene, 3)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    return "shot.blend"


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
@pytest.mark.parametrize(
    ("name", "size"), [("button", "1400 800"), ("compare", "1400 800"), ("redraws", "400 300")]
)
def test_in_a_window(tmp_path, name, size):
    script = Path(__file__).parent / "scripts" / f"use_{name}.py"
    window = ("--window-geometry", "0", "0", *size.split(), "--enable-event-simulate")
    screen = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1400x800x24 -fbdir .")
    said = blender(tmp_path, *window, "--python", script, launcher=screen)
    assert "All steps done" in said, said
    assert "Traceback" not in said, said


def test_a_chunk_equals_the_whole_run(shot, tmp_path):
    whole = ("-o", tmp_path / "whole/frame_", "-a")
    chunks = ("-o", tmp_path / "frame_", "-s", "2", "-e", "3", "-a", "-f", "1")
    blender(tmp_path, "-b", shot, *whole, *chunks)
    ours, expected = renders.frames_in(tmp_path), renders.frames_in(tmp_path / "whole")
    for number in 1, 2, 3:
        renders.assert_same(ours[number], expected[number])


def test_an_interrupt_while_denoising_writes_nothing(shot, tmp_path):
    said = blender(tmp_path, "-b", shot, "--python-expr", INTERRUPT, "-a", status=None)
    assert "Interrupted" in said
    assert "Traceback" not in said
    assert not list(tmp_path.rglob("*.exr"))


def test_the_button_finishes_a_still_that_was_cancelled_while_denoising(scene, shot, tmp_path):
    save = "bpy.data.images['Render Result'].save_render('pressed.exr')"
    script = f"{INTERRUPT}; import bpy; bpy.ops.render.render(write_still=True);"
    script += f"bpy.ops.quell.denoise_render(); {save}"
    assert "Interrupted" in blender(tmp_path, "-b", shot, "--python-expr", script)
    assert [path.name for path in tmp_path.rglob("*.exr")] == ["pressed.exr"]
    ours = read_passes(tmp_path / "pressed.exr")[renders.LAYER]
    assert ours["Noisy Image"].any()
    np.testing.assert_allclose(
        ours["Combined"], renders.denoised(ours, scene, "Noisy Image"), atol=1e-4
    )


def test_after_reloading_scripts_a_frame_is_denoised_once(scene, shot, tmp_path):
    script = (
        f"import bpy; bpy.ops.preferences.addon_enable(module={ADDON!r});"
        "bpy.utils.load_scripts(reload_scripts=True); bpy.ops.render.render(write_still=True)"
    )
    assert "Traceback" not in blender(tmp_path, "-b", shot, "--python-expr", script)
    (saved,) = tmp_path.glob("*.exr")
    ours = read_passes(saved)[renders.LAYER]
    np.testing.assert_allclose(
        ours["Combined"], renders.denoised(ours, scene, "Noisy Image"), atol=1e-4
    )


def test_a_button_that_fails_fails_the_run(tmp_path):
    press = "import bpy; bpy.ops.quell.denoise_render()"
    assert "There is no render" in blender(tmp_path, "-b", "--python-expr", press, status=1)


@pytest.mark.parametrize(
    "call", ["quell.denoise_render()", "quell.denoise_sequence()", "render.render()"]
)
def test_a_script_that_catches_the_error_decides_the_status(shot, tmp_path, call):
    script = "import bpy\nbpy.context.scene.quell.passes = 'Nonsense'\n"
    script += f"try: bpy.ops.{call}\nexcept RuntimeError: print('Caught')\n"
    script += "bpy.context.scene.quell.passes = 'beauty'\nbpy.ops.render.render()"
    assert "Caught" in blender(tmp_path, "-b", shot, "--python-expr", script, status=0)


def test_a_failed_frame_fails_the_run_whatever_follows(shot, tmp_path):
    setting = "import bpy; bpy.context.scene.quell.passes = {!r}".format
    first, second = (("--python-expr", setting(name), "-f", "1") for name in ("Nonsense", "all"))
    assert "Nonsense" in blender(tmp_path, "-b", shot, *first, *second, status=1)


def test_listed_frames_keep_their_neighbours(shot, tmp_path):
    said = blender(tmp_path, "-b", shot, "--render-frame", "+0..2", "-f", "-1")
    assert re.findall(r"Quell: Frame (\d), trace", said) == list("01234")
    assert "The stages" not in said
    assert "Traceback" not in said
    assert sorted(renders.frames_in(tmp_path)) == [1, 2, 3]


def test_workers_share_the_trace_stage_by_placeholders(scene, shot, tmp_path):
    scene.render.use_overwrite, scene.render.use_placeholder, scene.frame_end = False, True, 6
    bpy.ops.wm.save_mainfile()

    def work(stage):
        return blender(tmp_path, "-b", shot, "-a", launcher=("env", f"QUELL_STAGE={stage}"))

    with ThreadPoolExecutor(3) as pool:
        said = "".join(pool.map(work, ["trace"] * 3))
    assert sorted(re.findall(r"Quell: Frame (\d), trace", said)) == list("01234567")
    assert not renders.frames_in(tmp_path)
    with ThreadPoolExecutor(2) as pool:
        said = "".join(pool.map(work, ["finish"] * 2))
    assert ", trace" not in said
    assert sorted(re.findall(r"Quell: Frame (\d), finishing", said)) == list("123456")
    assert sorted(renders.frames_in(tmp_path)) == [1, 2, 3, 4, 5, 6]


def test_finishing_listed_frames_into_a_video_is_refused(scene, shot, tmp_path):
    if bpy.app.version >= (5, 0):
        scene.render.image_settings.media_type = "VIDEO"
    scene.render.image_settings.file_format = "FFMPEG"
    bpy.ops.wm.save_mainfile()
    blender(tmp_path, "-b", shot, "-a", launcher=("env", "QUELL_STAGE=trace"))
    finish = "env", "QUELL_STAGE=finish"
    blender(tmp_path, "-b", shot, "-a", launcher=finish)
    (video,) = tmp_path.glob("frame_0001-0003.*")
    whole = video.read_bytes()
    assert "Give -s, -e and -a" in blender(
        tmp_path, "-b", shot, "-f", "1..3", status=1, launcher=finish
    )
    assert video.read_bytes() == whole


def test_a_terminated_task_leaves_no_subpixels_and_the_next_clears_its_folder(shot, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    script = INTERRUPT.replace("SIGINT", "SIGTERM")
    launcher = "env", f"TMPDIR={temporary}"
    blender(tmp_path, "-b", shot, "--python-expr", script, "-a", status=None, launcher=launcher)
    left = [each for each in temporary.rglob("*") if each.is_file()]
    assert [each.suffix for each in left] == [".lock"]
    blender(tmp_path, "-b", shot, "-f", "1", launcher=launcher)
    assert not list(temporary.iterdir())
