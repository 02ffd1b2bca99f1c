"""Print the shots' tables and save a comparison clip. The first run renders for half an hour."""

import argparse
from ast import literal_eval
from pathlib import Path
from unittest import mock

import numpy as np

from ..blender_host import installed
from ..quality.sheets import print_table, sheet, shown

_FILM_FRAMES, _FILM_SAMPLES, _FILM_SIZE = range(1, 13), 8, (256, 160)


def main() -> None:
    from . import shots, tables
    from .footage import Footage

    parser = argparse.ArgumentParser("python -m benchmarks.animation", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help='the shots to run, by the start of their names, or "film"'
    )
    parser.add_argument(
        "--folder", type=Path, default=Path("build/animation"), help="where renders are kept"
    )
    parser.add_argument("--constant", nargs=2, help="a constant's dotted name, and its value")
    arguments = parser.parse_args()
    if arguments.constant:
        mock.patch(arguments.constant[0], literal_eval(arguments.constant[1])).start()
    folder, names = arguments.folder.resolve(), arguments.names
    folder.mkdir(parents=True, exist_ok=True)
    moving = shots.BLURRED, shots.SHARP, shots.SPARKS, shots.GALLERY
    groups = [
        (shots.KEYED, tables.keyed),
        (shots.STILL, tables.still),
        (shots.SPECKS, tables.specks),
    ]
    for group, measure in groups + [(each, tables.moving) for each in moving]:
        if chosen := [each for each in group if each.name.startswith((*names,) or "")]:
            print_table([row for each in chosen for row in measure(Footage(folder, each))])
    if not names or "film" in names:
        film(folder / "animation.webp")


def film(path: Path) -> None:
    from .footage import denoised, rendered
    from .shots import blurred_walk
    from .traces import RADIUS, as_frames, trace

    scene = blurred_walk()
    scene.render.resolution_x, scene.render.resolution_y = _FILM_SIZE
    scene.cycles.use_animated_seed = True
    theirs = rendered(scene, path.with_suffix(".exr"), _FILM_FRAMES, _FILM_SAMPLES, denoise=True)
    ours = denoised(as_frames(trace(scene, _FILM_FRAMES, _FILM_SAMPLES, 0)), RADIUS, RADIUS)
    captions = f"Blender's denoiser, {_FILM_SAMPLES} samples", f"Quell, temporal={RADIUS}"
    pairs = shown(np.stack([theirs, ours], axis=1))
    first, *others = (sheet([dict(zip(captions, each, strict=True))], zoom=2) for each in pairs)
    there_and_back = others + others[-2::-1]
    first.save(path, save_all=True, append_images=there_and_back, duration=120, loop=0, quality=90)


with installed():
    main()
