"""Render random training shots. Several processes may share one output folder."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.animation.traces import trace
from benchmarks.blender_host import installed
from benchmarks.quality.traces import ROLES
from denoise_core.files.frames import read_frames
from denoise_core.filter.arrays import Array

from . import SCORED_INDICES, SIDE

_SUBPIXEL_SHARE = 0.7
_ONE_INTERIOR_IN = 6
_SHOTS, _FINE_DETAIL_FROM = 215, 180


def render_shot(seed: int, scratch: Path) -> dict[str, Any]:
    """Trace a shot with the add-on, and render the scored frames' references and motion vectors."""
    from benchmarks.quality.renders import render

    from .scenes import generated, past_fine_detail, through_an_interior

    random = np.random.default_rng(seed)
    is_interior = seed % _ONE_INTERIOR_IN == _ONE_INTERIOR_IN - 1
    build = through_an_interior if is_interior else generated
    scene = (past_fine_detail if seed >= _FINE_DETAIL_FROM else build)(random)
    scene.render.use_persistent_data = True
    scene.render.resolution_x = scene.render.resolution_y = SIDE
    samples = int(random.choice([4, 8, 16, 16, 16, 32]))
    numbers = [index + 1 for index in SCORED_INDICES]
    shot = trace(scene, numbers, samples, 2 if random.random() < _SUBPIXEL_SHARE else 1)

    def plain(number: int, samples: int, *names: Any) -> Array:
        """Render passes without Quell. The seed is fixed, so still areas match between frames."""
        scene.frame_set(number)
        render(scene, scratch, samples, (SIDE, SIDE), denoise=False)
        passes = read_frames(scratch)[0].passes
        return np.dstack([passes[name][..., :3] for name in names])

    names = ROLES.color, ROLES.albedo, ROLES.normal
    shot["references"] = np.stack([plain(n, 4 * samples + 32, *names) for n in numbers])
    scene.render.use_motion_blur = scene.render.use_persistent_data = False
    scene.view_layers[0].use_pass_vector = True
    shot["motion"] = plain(numbers[1], 1, "Vector")[..., :2]
    return {name: each.clip(-6e4, 6e4).astype(np.float16) for name, each in shot.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tools.training.temporal.render", description=__doc__
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, default=_SHOTS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with installed(), TemporaryDirectory() as scratch:
        for seed in range(arguments.shots):
            path = arguments.folder / f"{seed:04}.npz"
            if not path.exists():
                path.touch()  # Other processes now skip this shot.
                np.savez(path, **render_shot(seed, Path(scratch, "frame.exr")))


if __name__ == "__main__":
    main()
