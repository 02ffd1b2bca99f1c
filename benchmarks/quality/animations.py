"""The measurements on shots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from denoise_core.files.frames import read_frames
from denoise_core.filter.arrays import Array
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.frame import Failed, Frame
from denoise_core.passes.stream import denoise_frames

from . import renders, shots
from .measures import flicker, psnr, tone_map
from .sheets import Row, shown
from .stills import load

RADIUS = 2
ERROR_GAIN = 6


def measure(folder: Path, build: renders.Builder) -> tuple[dict[str, str], list[list[Row]]]:
    """A row of the table, and for each frame the rows of its sheet."""
    paths = renders.shot(folder, build, renders.SHOT_SAMPLES)
    frames = [replace(read_frames(path)[0], number=number) for number, path in enumerate(paths)]
    references = _references(folder, build, len(frames))
    vectors = [frame.passes["Vector"] for frame in frames]
    blind = [replace(frame, roles=replace(frame.roles, vector=None)) for frame in frames]
    alone, steady, flowed = _denoise(frames, 0), _denoise(frames, RADIUS), _denoise(blind, RADIUS)

    def gains(images: Sequence[Array]) -> Array:
        trios = zip(images, alone, references, strict=True)
        return np.array([psnr(ours, truth) - psnr(single, truth) for ours, single, truth in trios])

    def flicker_left(images: Sequence[Array]) -> float:
        return flicker(images, references, vectors) / flicker(alone, references, vectors)

    speed = np.median([np.hypot(each[..., 0], each[..., 1]).mean() for each in vectors[1:]])
    figures = {
        "Shot": build.__name__,
        "Frames": str(len(frames)),
        "Pixels a frame": f"{speed:.1f}",
        "Gain": f"{gains(steady).mean():+.2f}",
        "Worst frame": f"{gains(steady).min():+.2f}",
        "Flicker": f"{flicker_left(steady):.2f}",
        "Without vectors": f"{gains(flowed).mean():+.2f}, {flicker_left(flowed):.2f}",
    }
    return figures, [_rows(*each) for each in zip(alone, steady, references, strict=True)]


def _references(folder: Path, build: renders.Builder, count: int) -> list[Array]:
    if still := shots.SAME_AS_STILL.get(build):
        paths = [renders.still(folder, still, renders.STILL_REFERENCE_SAMPLES)] * count
    else:
        paths = renders.shot(folder, build, renders.SHOT_REFERENCE_SAMPLES)
    return [load(path)["Combined"] for path in paths]


def _denoise(frames: Sequence[Frame], radius: int) -> list[Array]:
    options = Options.of(temporal=radius)
    images = []
    for outcome in denoise_frames(Runner(options), options, frames):
        if isinstance(outcome, Failed):
            raise outcome.error
        images.append(outcome.passes["Combined"])
    return images


def _rows(alone: Array, steady: Array, reference: Array) -> list[Row]:
    pictures = {"Each frame alone": alone, f"temporal={RADIUS}": steady}
    errors = {
        f"{caption}: error x {ERROR_GAIN}": 0.5
        + ERROR_GAIN * (tone_map(image) - tone_map(reference))
        for caption, image in pictures.items()
    }
    return [{caption: shown(image) for caption, image in pictures.items()}, errors]
