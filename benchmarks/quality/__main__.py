"""Print the quality tables and draw the pictures. The first run renders for about half an hour."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import animations, renders, scenes, shots, stills
from .sheets import sheet


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--only", choices=["stills", "shots"], help="skip the other half")
    parser.add_argument("--tuning", action="store_true", help="use the scenes meant for tuning")
    parser.add_argument("--renders", type=Path, default=Path("build/quality"), help="their cache")
    parser.add_argument("--pictures", type=Path, default=Path("build/quality"), help="their folder")
    arguments = parser.parse_args()
    folder, pictures = arguments.renders.resolve(), arguments.pictures
    for each in (folder, pictures):
        each.mkdir(parents=True, exist_ok=True)
    if arguments.only != "shots":
        _stills(scenes.TUNING if arguments.tuning else scenes.REPORTED, folder, pictures)
    if arguments.only != "stills":
        _shots(shots.TUNING if arguments.tuning else shots.REPORTED, folder, pictures)


def _stills(builders: Sequence[renders.Builder], folder: Path, pictures: Path) -> None:
    table = []
    for samples in renders.STILL_SAMPLES:
        results = [stills.measure(folder, build, samples) for build in builders]
        table += [figures for figures, _ in results]
        sheet([row for _, row in results]).save(pictures / f"quality-{samples}.png")
    _print(table)


def _shots(builders: Sequence[renders.Builder], folder: Path, pictures: Path) -> None:
    results = [animations.measure(folder, build) for build in builders]
    first, *others = (sheet(rows, zoom=2) for _, frames in results for rows in frames)
    path = pictures / "animation.webp"
    first.save(path, save_all=True, append_images=others, duration=160, loop=0, quality=85)
    _print([figures for figures, _ in results])


def _print(table: Sequence[Mapping[str, str]]) -> None:
    for cells in (table[0], ["---"] * len(table[0]), *(row.values() for row in table)):
        print("|", " | ".join(cells), "|")
    print(flush=True)


main()
