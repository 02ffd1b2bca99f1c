"""Print the quality tables and draw the pictures. The first run renders for about half an hour."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import animations, renders, scenes, shots, stills
from .sheets import sheet


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--only", choices=["stills", "shots"], help="skip the other half")
    parser.add_argument("--tuning", action="store_true", help="use the stills meant for tuning")
    parser.add_argument("--renders", type=Path, default=Path("build/quality"), help="their cache")
    parser.add_argument("--pictures", type=Path, default=Path("build/quality"), help="their folder")
    arguments = parser.parse_args()
    folder, pictures = arguments.renders.resolve(), arguments.pictures
    for each in (folder, pictures):
        each.mkdir(parents=True, exist_ok=True)
    if arguments.only != "shots":
        _stills(scenes.TUNING if arguments.tuning else scenes.REPORTED, folder, pictures)
    if arguments.only != "stills":
        _shots(folder, pictures)


def _stills(builders: Sequence[renders.Builder], folder: Path, pictures: Path) -> None:
    table = []
    for samples in renders.STILL_SAMPLES:
        results = [stills.measure(folder, build, samples) for build in builders]
        table += [figures for figures, _ in results]
        sheet([row for _, row in results]).save(pictures / f"quality-{samples}.png")
    _print(table)


def _shots(folder: Path, pictures: Path) -> None:
    builders = (*shots.SHARP, *shots.BLURRED)
    _print([row for build in builders for row in animations.measure(folder, build)])
    first, *others = (sheet([row], zoom=2) for row in animations.film(folder))
    there_and_back = others + others[-2::-1]
    path = pictures / "animation.webp"
    first.save(path, save_all=True, append_images=there_and_back, duration=120, loop=0, quality=90)


def _print(table: Sequence[Mapping[str, str]]) -> None:
    for cells in (table[0], ["---"] * len(table[0]), *(row.values() for row in table)):
        print("|", " | ".join(cells), "|")
    print(flush=True)


main()
