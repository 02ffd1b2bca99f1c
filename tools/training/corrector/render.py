"""Render the corrector's training crops. Several processes may share one output folder."""

import argparse
from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np
from numpy.random import Generator

from benchmarks.blender_host import ADDON, installed
from benchmarks.quality.traces import recorded
from denoise_core.files.frames import read_frames
from denoise_core.filter.arrays import Array

from . import BATCHES, MORE_INTERIORS, OUT_OF_FOCUS, POINTS_OF_LIGHT, SIDE

_CROPS_A_BATCH = 6
# A crop's highest sample count is drawn from one of these, by the kind of scene.
_GENERATED_SAMPLES = (32, 32, 48, 64, 64, 64, 96, 128, 192, 256) * 3 + (512, 1024)
_INTERIOR_SAMPLES = (24, 32, 32, 64, 64, 64, 64, 256)
_ADAPTIVE_SHARE = 0.6


def render_crop(scene: Any, most_samples: int, random: Generator, path: Path) -> dict[str, Array]:
    """Render two references, and trace the crop at up to three sample counts."""
    import bpy

    from benchmarks.quality.renders import render

    def shoot(samples: int, *, by_quell: bool) -> None:
        scene.quell.enabled = by_quell
        scene.update_tag()  # With Persistent Data, Cycles would keep its seed.
        render(scene, path, samples, (SIDE, SIDE), by_quell, seed=int(random.integers(1 << 20)))

    def reference() -> Array:
        shoot(most_samples + 48, by_quell=False)
        return np.array(read_frames(path)[0].passes["Combined"][..., :3])

    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.render.use_persistent_data, scene.cycles.use_adaptive_sampling = True, False
    scene.render.resolution_percentage = 100
    while scene.view_layers[0].lightgroups:
        bpy.ops.scene.view_layer_remove_lightgroup()
    crop = {"references": np.stack([reference(), reference()])}
    for samples in sorted(
        {8 if most_samples == 64 else 16, max(most_samples // 4, 8), most_samples}
    ):
        scale = scene.quell.subpixels = _random_scale(samples, random)
        is_adaptive = samples > 32 * scale**2 and random.random() < _ADAPTIVE_SHARE
        scene.cycles.use_adaptive_sampling = is_adaptive
        scene.cycles.adaptive_threshold = random.choice([0.1, 0.03, 0.01])
        # Force subpixels even where the add-on avoids them, as with a shadow catcher, since files
        # from elsewhere can have them.
        choice = import_module(f"{ADDON}.operators.render.scale")
        with mock.patch.object(choice, "obstacle", return_value=None), recorded() as traces:
            shoot(samples, by_quell=True)
        crop |= {f"{samples}/{name}": each for name, each in traces[scene.frame_current].items()}
    return crop


def _random_scale(samples: int, random: Generator) -> int:
    likely = (2,) if samples < 16 else (2,) * 8 + (3, 4) if samples < 32 else (2, 3, 4)
    return int(random.choice(likely))


def _views(batch: int, random: Generator) -> Iterator[tuple[Any, int]]:
    from .scenes import generated, interior, out_of_focus, with_points_of_light

    while batch >= OUT_OF_FOCUS:
        yield out_of_focus(random), int(random.choice([64, 128, 256, 512]))
    while batch >= POINTS_OF_LIGHT:
        yield with_points_of_light(random), int(random.choice(_GENERATED_SAMPLES))
    if batch % 3 < (1 if batch < MORE_INTERIORS else 2):
        yield from ((scene, int(random.choice(_INTERIOR_SAMPLES))) for scene in interior(random))
    while True:
        yield generated(random), int(random.choice(_GENERATED_SAMPLES))


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.training.corrector.render")
    parser.description = __doc__
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with installed(), TemporaryDirectory() as scratch:
        for batch in range(BATCHES):
            folder, random = arguments.folder / f"{batch:03}", np.random.default_rng([1, batch])
            if folder.exists():
                continue
            folder.mkdir(parents=True)  # Other processes now skip this batch.
            for index, view in enumerate(islice(_views(batch, random), _CROPS_A_BATCH)):
                crop: dict[str, Any] = render_crop(*view, random, Path(scratch, "crop.exr"))
                np.savez(folder / f"{index}.npz", **crop)


if __name__ == "__main__":
    main()
