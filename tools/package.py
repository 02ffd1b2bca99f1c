"""Builds the extension's zips, and the index that makes their folder an extension repository."""

import argparse
import importlib.util
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from kernels import LIBRARIES, build_kernels

from weights import fill_weights

ROOT = Path(__file__).resolve().parents[1]
PLATFORMS = ("linux-x64", "windows-x64", "macos-arm64")
FILES = ("__init__.py", "LICENSE")
FOLDERS = ("denoise_core", "operators", "ui", "weights")
WHEELS = ("platformdirs==4.16.0", "tqdm==4.70.2")
"""Dependencies that Blender lacks. They are pure Python, so one wheel serves every platform."""

Command = Sequence[str | Path]


def extension_command(blender: str | None) -> Command:
    """Return Blender's `extension` command, or the equivalent script in the bpy module."""
    if blender:
        return [blender, "--factory-startup", "--command", "extension"]
    if (bpy := importlib.util.find_spec("bpy")) and bpy.origin:
        for script in Path(bpy.origin).parent.glob("*/scripts/*/bl_pkg/cli/blender_ext.py"):
            return [sys.executable, script]
    raise SystemExit("Blender is needed: install bpy, or name the executable with --blender.")


def run(command: Command, *arguments: str | Path) -> None:
    subprocess.run([*command, *arguments], check=True)


def stage(platform: str, wheels: Path, folder: Path) -> None:
    """Lay out the add-on as it is installed on one platform."""
    ignore = shutil.ignore_patterns(".*", "__pycache__", LIBRARIES.name)
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=ignore)
    for name in FILES:
        shutil.copy(ROOT / name, folder)
    shutil.copytree(wheels, folder / "wheels")
    build_kernels(platform, folder / LIBRARIES.relative_to(ROOT))
    listed = [f"./wheels/{wheel.name}" for wheel in sorted(wheels.iterdir())]
    manifest = f"platforms = {[platform]}\nwheels = {listed}\n\n{read_manifest()}"
    (folder / "blender_manifest.toml").write_text(manifest, "utf-8")


def read_manifest() -> str:
    return (ROOT / "blender_manifest.toml").read_text("utf-8")


def package(platforms: Sequence[str], extension: Command, output: Path) -> None:
    """Build the zips and their index, and copy them to `output` once all zips are validated."""
    fill_weights()
    stem = "{id}-{version}".format_map(tomllib.loads(read_manifest()))
    with TemporaryDirectory() as scratch:
        wheels, repository = Path(scratch, "wheels"), Path(scratch, "repository")
        repository.mkdir()
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        run(pip, "--only-binary=:all:", "--dest", wheels, *WHEELS)
        for platform in platforms:
            source, archive = Path(scratch, platform), repository / f"{stem}-{platform}.zip"
            stage(platform, wheels, source)
            run(extension, "build", "--source-dir", source, "--output-filepath", archive)
            run(extension, "validate", archive)
        run(extension, "server-generate", "--repo-dir", repository, "--html")
        output.mkdir(parents=True, exist_ok=True)
        for file in sorted(repository.iterdir()):
            print(shutil.copy(file, output))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", action="append", choices=PLATFORMS, help="default: all")
    parser.add_argument("--blender", help="Blender's executable (default: the bpy module)")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist/")
    given = parser.parse_args()
    package(given.platform or PLATFORMS, extension_command(given.blender), given.output)
