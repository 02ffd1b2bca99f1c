"""Installs this system's zip into `bpy`, and compares its render with Blender's own denoiser."""

import argparse
import os
import sys
import tempfile
import tomllib
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from kernels import this_platform
from package import ROOT, read_manifest

# With whole pixels both run one network on the same samples, and differ by rounding alone.
_LEAST_LIKENESS = 50


def render(bpy: Any, path: Path) -> Any:
    bpy.context.scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return np.array(bpy.data.images.load(str(path)).pixels).clip(0, 1) ** (1 / 2.2)


def decibels(one: Any, other: Any) -> float:
    return float(-10 * np.log10(np.mean(np.square(one - other)) + 1e-20))


def compare(bpy: Any, folder: Path) -> bool:
    scene = bpy.context.scene
    scene.render.engine, scene.render.image_settings.file_format = "CYCLES", "OPEN_EXR"
    scene.render.resolution_x, scene.render.resolution_y = 160, 120
    scene.cycles.use_adaptive_sampling = scene.cycles.use_denoising = False
    bpy.ops.mesh.primitive_plane_add(size=12, location=(0, 0, -1))
    bpy.data.lights["Light"].shadow_soft_size, scene.cycles.samples = 2, 2048
    converged = render(bpy, folder / "converged.exr")
    scene.cycles.use_denoising, scene.cycles.samples = True, 16
    blender = render(bpy, folder / "blender.exr")
    scene.quell.every_render = True
    default = render(bpy, folder / "default.exr")
    scene.quell.subpixels = 1
    likeness = decibels(render(bpy, folder / "pixels.exr"), blender)
    gain = decibels(default, converged) - decibels(blender, converged)
    print(f"In whole pixels {likeness:.1f} dB from Blender's denoiser; by default {gain:+.2f} dB.")
    return likeness >= _LEAST_LIKENESS and gain > 0


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "dist", help="default: dist/")
    stem = "{id}-{version}".format_map(tomllib.loads(read_manifest()))
    archive = parser.parse_args().folder / f"{stem}-{this_platform()}.zip"
    # On Windows, libraries that are loaded cannot be deleted.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["BLENDER_USER_RESOURCES"] = folder
        bpy = import_module("bpy")
        bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default")
        try:
            return compare(bpy, Path(folder))
        finally:  # Blender 4.5 can hang at exit otherwise.
            bpy.ops.preferences.addon_disable(module="bl_ext.user_default.quell")


if __name__ == "__main__":
    sys.exit(0 if main() else "Quell's picture is not what it should be.")
