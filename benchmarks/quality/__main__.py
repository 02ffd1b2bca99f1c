"""Print the table of stills and draw its pictures. The first run renders the references."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from . import renders, scenes, stills
from .sheets import print_table, sheet


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the stills meant for tuning")
    parser.add_argument(
        "--renders", type=Path, default=Path("build/quality"), help="where renders are kept"
    )
    parser.add_argument(
        "--pictures", type=Path, default=Path("build/quality"), help="where pictures are saved"
    )
    arguments = parser.parse_args()
    folder, pictures = arguments.renders.resolve(), arguments.pictures
    for each in (folder, pictures):
        each.mkdir(parents=True, exist_ok=True)
    _stills(scenes.TUNING if arguments.tuning else scenes.REPORTED, folder, pictures)


def _stills(builders: Sequence[renders.Builder], folder: Path, pictures: Path) -> None:
    table = []
    for samples in renders.STILL_SAMPLES:
        results = [stills.measure(folder, build, samples) for build in builders]
        table += [figures for figures, _ in results]
        sheet([row for _, row in results]).save(pictures / f"quality-{samples}.png")
    print_table(table)


main()
