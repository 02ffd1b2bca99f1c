"""Installs this system's zip into `bpy`, renders a still and a shot, and installs it again."""

import argparse
import os
import sys
import tempfile
import tomllib
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from kernels import this_platform
from package import ROOT, read_manifest

# The PSNR, in decibels, from which two renders count as equal. Without subpixels, Quell and Blender
# run the same network on the same samples, and differ only by rounding.
_LEAST_LIKENESS = 50
_ADDON = "bl_ext.user_default.quell"


def render(bpy: Any, path: Path) -> Any:
    bpy.context.scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return read(bpy, path)


def read(bpy: Any, path: Path | str) -> Any:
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


def compare_stages(bpy: Any, folder: Path) -> bool:
    """Check that the trace and finish stages give the same frames as an ordinary render."""
    scene, shots = bpy.context.scene, []
    scene.frame_end, scene.quell.subpixels, scene.quell.temporal = 3, 0, 1
    scene.quell.traces, cube = str(folder / "traces"), bpy.data.objects["Cube"]
    for frame in (0, 4):
        cube.location.x = frame / 10
        cube.keyframe_insert("location", frame=frame)
    for stages in (["whole"], ["trace", "finish"]):
        scene.render.filepath = str(folder / stages[-1] / "####")
        for scene.quell.stage in stages:
            bpy.ops.render.render(animation=True)
        shots.append(np.array([read(bpy, scene.render.frame_path(frame=n)) for n in (1, 2, 3)]))
    scene.quell.stage = "whole"
    print(f"The stages' frames lie {(likeness := decibels(*shots)):.1f} dB from one render's.")
    return likeness >= _LEAST_LIKENESS


def reinstall(bpy: Any, archive: Path, folder: Path) -> bool:
    """Check that the add-on can be replaced while its kernels are loaded, as in an update."""
    before = render(bpy, folder / "before.exr")
    mark = Path(import_module(_ADDON).__path__[0], "denoise_core/backends/cpu/lib/replaced")
    mark.touch()
    install(bpy, archive)
    likeness = decibels(render(bpy, folder / "after.exr"), before)
    print(f"Installed again, it gives a picture that lies {likeness:.1f} dB from the one before.")
    return likeness >= _LEAST_LIKENESS and not mark.exists()


def install(bpy: Any, archive: Path) -> None:
    bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "dist", help="default: dist/")
    stem = "{id}-{version}".format_map(tomllib.loads(read_manifest()))
    archive = parser.parse_args().folder / f"{stem}-{this_platform()}.zip"
    # On Windows, the bundled wheels' libraries cannot be deleted once they are loaded.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["BLENDER_USER_RESOURCES"] = folder
        bpy = import_module("bpy")
        install(bpy, archive)
        try:
            checks = compare, compare_stages, partial(reinstall, archive=archive)
            return all(check(bpy, folder=Path(folder)) for check in checks)
        finally:  # Blender 4.5 can hang at exit otherwise.
            bpy.ops.preferences.addon_disable(module=_ADDON)


if __name__ == "__main__":
    sys.exit(0 if main() else "The zip has failed the last of these checks.")
