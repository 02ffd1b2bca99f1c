"""Builds the files of a release: the zips and their index, the wheels and the release notes."""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import kernels
from package import PLATFORMS, ROOT, extension_command, package, read_manifest


def notes_for(tag: str) -> str:
    """Return this version's section of the changelog. A tag, if given, must match the manifest."""
    version = tomllib.loads(read_manifest())["version"]
    if tag and tag != f"v{version}":
        raise SystemExit(f"The tag is {tag}, but blender_manifest.toml says {version}.")
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    section = re.search(rf"(?ms)^## {re.escape(version)}\n(.*?)(?=^## |\Z)", changelog)
    if not section:
        raise SystemExit(f"CHANGELOG.md has no section for {version}.")
    return section[1].strip() + "\n"


def build_wheels(output: Path) -> None:
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", str(output)]
    for platform in kernels.PLATFORMS:
        variables = os.environ | {"QUELL_WHEEL_PLATFORM": platform}
        subprocess.run([*command, ROOT], check=True, env=variables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tag", nargs="?", default="", help="such as v0.3.0")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist/")
    given = parser.parse_args()
    notes = notes_for(given.tag)
    package(PLATFORMS, extension_command(None), given.output)
    build_wheels(given.output)
    (given.output / "notes.md").write_text(notes, "utf-8")
