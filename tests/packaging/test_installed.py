"""The built zips, installed into the real Blender that QUELL_TEST_BLENDER names."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support import wheels

from denoise_core.backends.nvidia.setup.driver import Driver
from denoise_core.backends.nvidia.setup.pins import choose_release
from denoise_core.files.passes import read_passes

BLENDER = os.environ.get("QUELL_TEST_BLENDER")
CHECKOUT = Path(__file__).resolve().parents[2]
SCRIPTS = Path(__file__).parent / "scripts"
KERNELS = {
    "linux-x64": {"kernel-portable.so", "kernel-avx2.so", "kernel-avx512.so"},
    "windows-x64": {"kernel-portable.dll", "kernel-avx2.dll", "kernel-avx512.dll"},
    "macos-arm64": {"kernel-neon.dylib"},
}

pytestmark = pytest.mark.skipif(
    not BLENDER, reason="QUELL_TEST_BLENDER names no executable; tools/fetch_blender.sh gets one"
)


class User:
    """Someone with a Blender set-up of their own, far from the checkout."""

    def __init__(self, home):
        self.home = home
        self.environment = os.environ | {"BLENDER_USER_RESOURCES": str(home / "blender")}
        (home / "blender").mkdir()

    def start(self, *command, **variables):
        environment = self.environment | {name: str(value) for name, value in variables.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.home, env=environment, **pipes)

    def run(self, *command, status=0, **variables):
        process = self.start("timeout", "--kill-after=5", "180", *command, **variables)
        out, err = process.communicate()
        assert process.returncode == status, out + err
        assert "Traceback" not in out + err, out + err
        return subprocess.CompletedProcess(command, status, out, err)

    def blender(self, *arguments, **more):
        return self.run(BLENDER, *arguments, **more)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, CHECKOUT / "tools/package.py", "--output", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def user(dist, tmp_path_factory):
    """Has installed the zip, and has two frames in scene.blend and their noisy renders in raw/."""
    user = User(tmp_path_factory.mktemp("user ü"))
    archive = next(dist.glob("*-linux-x64.zip"))
    user.blender("-c", "extension", "install-file", "-r", "user_default", "--enable", archive)
    user.blender("-b", "--python-exit-code", "1", "--python", SCRIPTS / "make_scene.py")
    return user


@pytest.fixture(scope="module")
def from_command(user):
    return user.blender("-c", "quell", "denoise", "raw", "--quality", "fast", "--json")


def assert_denoised(user, file, frame):
    """It matches what the command made of the noisy frame, and that is far from the noisy frame."""
    name = f"{frame:04}.exr"
    paths = (file, user.home / "raw/denoised" / name, user.home / "raw" / name)
    picture, expected, noisy = (read_passes(p)["ViewLayer", ""]["Combined"] for p in paths)
    assert np.abs(expected - noisy).max() > 0.05
    np.testing.assert_allclose(picture, expected, atol=1e-4)


@pytest.mark.parametrize("platform", KERNELS)
def test_each_zip_is_valid_complete_and_in_the_index(user, dist, platform):
    index = json.loads((dist / "index.json").read_text("utf-8"))["data"]
    (entry,) = (each for each in index if each["platforms"] == [platform])
    path = dist / entry["archive_url"]
    assert entry["archive_hash"] == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    user.blender("-c", "extension", "validate", path)
    with zipfile.ZipFile(path) as archive:
        names = set(archive.namelist())
        bundled = tomllib.loads(archive.read("blender_manifest.toml").decode())["wheels"]
    assert {name.partition("/cpu/lib/")[2] for name in names} - {""} == KERNELS[platform]
    assert sum(name.endswith(".tza") for name in names) == 23 + 2  # Two blended animation.
    licences = {"LICENSE", "denoise_core/LICENSE", "weights/LICENSE", "weights/NOTICE"}
    assert licences | {wheel.removeprefix("./") for wheel in bundled} <= names
    assert not [name for name in names if name.startswith("tests") or "__pycache__" in name]


def test_blender_picks_this_platforms_zip_from_the_repository(dist, tmp_path):
    """Through the script behind Get Extensions, which unlike Blender need not be put online."""
    bpy = Path(find_spec("bpy").origin).parent
    script = (sys.executable, next(bpy.glob("*/scripts/*/bl_pkg/cli/blender_ext.py")))
    places = ("--remote-url", (dist / "index.json").as_uri(), "--local-dir", tmp_path)
    subprocess.run([*script, "sync", *places], check=True)
    subprocess.run([*script, "install", *places, "--blender-version=4.5.0", "quell"], check=True)
    assert {path.name for path in tmp_path.glob("quell/**/lib/*")} == KERNELS["linux-x64"]


def test_the_zip_works_in_the_bpy_module(user, dist, from_command, tmp_path):
    """With Python 3.11 that is Blender 4.5, whose files may not come from a later version."""
    archive = str(next(dist.glob("*-linux-x64.zip")))
    code = f"""
import bpy, runpy
bpy.ops.extensions.package_install_files(filepath={archive!r}, repo="user_default")
runpy.run_path({str(SCRIPTS / "make_scene.py")!r})
bpy.ops.quell.denoise_sequence(filepath="//raw")
bpy.ops.render.render(animation=True)
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.quell")
"""
    other = User(tmp_path)
    other.run(sys.executable, "-c", code)
    assert_denoised(other, tmp_path / "frames/0002.exr", 2)


def test_a_saved_file_renders_denoised(user, from_command):
    user.blender("-b", "scene.blend", "-f", "2")
    assert_denoised(user, user.home / "frames/0002.exr", 2)


def test_the_example_script_renders_a_batch(user, from_command):
    script = ("-b", "--python-exit-code", "1", "--python", CHECKOUT / "examples/batch_render.py")
    user.blender(*script, "--", "--output", "batch", "scene.blend")
    for frame in (1, 2):
        assert_denoised(user, user.home / f"batch/scene/{frame:04}.exr", frame)


@pytest.mark.parametrize(
    "how", [("-f", "1"), ("--python-expr", "import bpy; bpy.ops.render.render(animation=True)")]
)
def test_a_failed_denoise_fails_the_run_and_writes_no_frame(user, tmp_path, how):
    output = ("-o", tmp_path / "####")
    process = user.start(BLENDER, "-b", "scene.blend", *output, *how, QUELL_MAX_MEMORY=1)
    said = "".join(process.communicate(timeout=180))
    assert process.returncode == 1
    assert "max_memory=1 is too little" in said
    assert not (tmp_path / "0001.exr").exists()


def test_the_command_keeps_stdout_for_its_json(from_command):
    lines = [json.loads(line) for line in from_command.stdout.splitlines()]
    assert [line["status"] for line in lines] == ["denoised", "denoised"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [(["missing.exr"], 1, "missing.exr"), (["raw", "--quality", "superb"], 2, "superb")],
)
def test_the_commands_exit_status(user, arguments, status, said):
    assert said in user.blender("-c", "quell", "denoise", *arguments, status=status).stderr


def test_blenders_thread_flag_and_the_back_end_reach_the_log(user, tmp_path):
    rendered = user.blender("-b", "-t", "1", "scene.blend", "-o", tmp_path / "#", "-f", "1")
    assert "Denoised with cpu" in rendered.stdout
    assert "(1 thread, " in rendered.stdout
    command = user.blender("-t", "1", "-c", "quell", "denoise", "raw/0001.exr", "-o", tmp_path)
    assert re.search(r"Back end: cpu(16)? \(1 thread, ", command.stderr)


def test_doctor_says_when_blender_has_no_oidn(user):
    built_with = "import _cycles; print('OIDN:', _cycles.with_openimagedenoise)"
    has_it = "OIDN: True" in user.blender("-b", "--python-expr", built_with).stdout
    said = " ".join(user.blender("-c", "quell", "doctor").stdout.split())
    assert ("oidn usable" if has_it else "oidn unusable This Blender was built without") in said


def test_ctrl_c_stops_the_command(user, tmp_path):
    for frame in range(500):
        (tmp_path / f"{frame:04}.exr").symlink_to(user.home / "raw/0001.exr")
    process = user.start(BLENDER, "-c", "quell", "denoise", tmp_path)
    while process.poll() is None and not (tmp_path / "denoised/0000.exr").exists():
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 130


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_the_dialogs_start_work_in_the_background(user, from_command, tmp_path, monkeypatch):
    wheels.write_driver(tmp_path)
    for numpy in ("1.26", "2.0"):
        wheels.write_release(tmp_path, choose_release(Driver((13, 1), ()), numpy))
    wheels.offline_pip(monkeypatch, tmp_path)
    pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    window = ("--enable-event-simulate", "--python", SCRIPTS / "use_dialogs.py")
    command = ("xvfb-run", "--auto-servernum", BLENDER, "scene.blend", *window)
    assert "All steps done" in user.run(*command, LD_LIBRARY_PATH=tmp_path, **pip).stdout
    assert_denoised(user, user.home / "dialog/0001.exr", 1)
