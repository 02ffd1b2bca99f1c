"""Renders every frame of each .blend file, denoised by Quell, into a folder of its own.

    blender -b --python-exit-code 1 --python batch_render.py -- --output frames a.blend b.blend

Quell must be installed and enabled. The .blend files are not changed.
"""

import argparse
import sys
from pathlib import Path

import bpy


def render(file: Path, folder: Path, quality: str | None, samples: int | None) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(file))
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.filepath = str(folder / "####")
    scene.cycles.samples = samples or scene.cycles.samples
    scene.quell.enabled = True
    scene.quell.quality = quality or scene.quell.quality
    bpy.ops.render.render(animation=True)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="batch_render.py", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.blend")
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--quality", choices=("best", "high", "balanced", "fast"))
    parser.add_argument("--samples", type=int)
    given = parser.parse_args(argv)
    if not hasattr(bpy.types.Scene, "quell"):
        sys.exit("Quell is not enabled. Install it, and leave out --factory-startup.")
    if len({file.stem for file in given.files}) < len(given.files):
        parser.error("two files have the same name, so their frames would share a folder")
    for file in given.files:
        render(file.resolve(), given.output.resolve() / file.stem, given.quality, given.samples)


if __name__ == "__main__":
    # Blender leaves the arguments after "--" to the script.
    main(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [])
