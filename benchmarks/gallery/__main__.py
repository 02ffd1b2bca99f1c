"""Print the gallery's table and draw its pictures. It fails if Quell loses in any scene."""

import argparse
from pathlib import Path

import numpy as np

from ..blender_host import installed


def main() -> int:
    from ..quality.sheets import sheet, shown
    from .comparison import CONVERGED, MOST_LOSS, SAMPLES, compare
    from .scenes import SCENES, from_second_camera

    parser = argparse.ArgumentParser("python -m benchmarks.gallery", description=__doc__)
    parser.add_argument("scenes", nargs="*", help="the scenes to run (default: all)")
    parser.add_argument(
        "--folder", type=Path, default=Path("build/gallery"), help="where renders are kept"
    )
    parser.add_argument(
        "--second-camera", action="store_true", help="use a view that nothing is tuned on"
    )
    parser.add_argument("--samples", type=int, nargs="+", default=SAMPLES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--reference", type=int, default=CONVERGED, help="the references' samples")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    chosen = [each for each in SCENES if each.__name__ in arguments.scenes] or SCENES
    builders = list(map(from_second_camera, chosen)) if arguments.second_camera else chosen

    table, worst = [], np.inf
    for samples in arguments.samples:
        rows = []
        for build in builders:
            result = compare(folder, build, samples, arguments.reference, arguments.seed)
            blender, quell, worst = result.blender, result.quell, min(worst, *result.gains)
            table.append(
                f"| {build.__name__} | {samples} | {blender.color:.4f} | {result.gains[0]:+.2f} "
                f"| {blender.alpha:.4f} | {result.gains[1]:+.2f} "
                f"| {blender.light:.3f} | {quell.light:.3f} |"
            )
            pictures = result.pictures.items()
            rows.append(
                {name: shown(image) for name, image in pictures}
                | {f"{name} alpha": image[..., [3, 3, 3]] for name, image in pictures}
            )
        sheet(rows, zoom=2).save(folder / f"gallery-{samples}.png")
    print("| Scene | Samples | Colour error | Gain | Alpha error | Gain | Light | Quell's |")
    print("| --- " * 8 + "|", *table, f"\nThe least gain is {worst:+.2f} dB.", sep="\n")
    return int(worst < -MOST_LOSS)


with installed():
    status = main()
raise SystemExit(status)
