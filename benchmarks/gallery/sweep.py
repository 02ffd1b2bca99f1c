"""Score other values of a tuned constant on the gallery, which has to be rendered first.

python -m benchmarks.gallery.sweep denoise_core.passes.recombine._AGREEMENT 0.02 0.04 0.1
"""

import argparse
import ast
from pathlib import Path
from unittest import mock

import numpy as np

from denoise_core import Denoiser
from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array

from ..quality.renders import Builder, render, store_light_passes
from .comparison import CONVERGED, SAMPLES, SIZE, exposure_of, score
from .scenes import SCENES, freestyle, grease_pencil


def gains(folder: Path, build: Builder, samples: int) -> list[float]:
    """Return the dB gained over Blender's denoiser: colour, colour with all passes, and alpha."""

    def load(kind: str, count: int, seed: int = 0) -> dict[str, Array]:
        path = folder / f"{build.__name__}_{kind}_{count}_{seed}.exr"
        if kind == "lights" and not path.exists():
            store_light_passes(scene)
            render(scene, path, count, SIZE, denoise=True)
        return dict(read_passes(path)["ViewLayer", ""])

    scene = build()
    passes, exposure = load("lights", samples), exposure_of(scene)
    converged = [exposure * load("converged", CONVERGED, seed)["Combined"] for seed in (0, 1)]
    denoised = [Denoiser().denoise_passes(passes, select=each) for each in ("beauty", "all")]
    blender, beauty, everything = (
        score(exposure * each["Combined"], *converged) for each in (passes, *denoised)
    )
    ratios = [blender.color / beauty.color, blender.color / everything.color]
    return list(20 * np.log10([*ratios, blender.alpha / beauty.alpha]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("constant")
    parser.add_argument("values", nargs="+", type=ast.literal_eval)
    parser.add_argument("--folder", type=Path, default=Path("build/gallery"))
    arguments = parser.parse_args()
    folder, lines = arguments.folder.resolve(), []
    scenes = [each for each in SCENES if each not in (freestyle, grease_pencil)]
    for value in arguments.values:
        with mock.patch(arguments.constant, value):
            table = np.array([gains(folder, build, n) for build in scenes for n in SAMPLES])
        lines.append(f"{value}: mean {table.mean(0).round(2)}, least {table.min(0).round(2)}")
    print("Colour, colour with all passes, alpha", *lines, sep="\n")


if __name__ == "__main__":
    main()
