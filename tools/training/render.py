"""Render random shots to learn from. Several of these may share a folder."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.quality.renders import render
from denoise_core.files.frames import read_frames
from denoise_core.filter.arrays import Array

from . import JUDGED, SIDE
from .scenes import FRAMES, random_shot

_SUBPIXEL_SHARE = 0.25
_PASSES = ("Combined", "Denoising Albedo", "Denoising Normal")


def render_shot(seed: int, scratch: Path) -> dict[str, Any]:
    """Frames and references as colour, albedo and normal, and the frames' exact vectors."""
    random = np.random.default_rng(seed)
    scene = random_shot(random)
    scene.render.use_persistent_data = scene.cycles.use_animated_seed = True
    samples = int(random.choice([4, 8, 8, 16, 16, 32]))
    count = 2 if random.random() < _SUBPIXEL_SHARE else 1

    def trace(index: int, samples: int, count: int, names: tuple[str, ...]) -> Array:
        scene.frame_set(index + 1)
        render(scene, scratch, samples, (count * SIDE,) * 2, denoise=False, seed=seed)
        passes = read_frames(scratch)[0].passes
        channels = [passes[name][..., : 4 if name == "Vector" else 3] for name in names]
        return np.dstack(channels).clip(-6e4, 6e4).astype(np.float16)

    shot = {
        "frames": [trace(index, samples // count**2, count, _PASSES) for index in range(FRAMES)],
        "references": [trace(index, 5 * samples + 16, 1, _PASSES) for index in JUDGED],
        "blurred": scene.render.use_motion_blur,
    }
    scene.render.use_motion_blur = scene.render.use_persistent_data = False
    scene.view_layers[0].use_pass_vector = True
    return shot | {"vectors": [trace(index, 1, 1, ("Vector",)) for index in range(FRAMES)]}


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.training.render", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, default=415)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        for seed in range(arguments.shots):
            path = arguments.folder / f"{seed:04}.npz"
            if not path.exists():
                path.touch()  # Claims it.
                np.savez(path, **render_shot(seed, Path(scratch, "frame.exr")))


if __name__ == "__main__":
    main()
