"""The measurements on shots, against Blender's denoiser and two undenoised references."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from denoise_core.files.frames import read_frames
from denoise_core.filter.arrays import Array
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.pipeline import Failed, denoise_frames

from . import renders, shots
from .measures import interpolated, squared_error, squared_flicker, worst_patch
from .sheets import Row, shown

RADIUS = 2
SAMPLES = 16
LADDER = (16, 32, 64)
"""The samples at which Blender's denoiser is measured."""
REFERENCE_SAMPLES = 160
FRAMES, JUDGED, FILM = range(1, 7), (3, 4), range(1, 13)


def measure(folder: Path, build: renders.Builder) -> list[dict[str, str]]:
    """Rows of the table: without and with subpixels."""
    load = partial(_load, folder, build)
    kinds: list[renders.Kind] = ["reference", "second reference"]
    one, other = (_combined(load(JUDGED, REFERENCE_SAMPLES, kind)) for kind in kinds)
    vectors = [frame.passes["Vector"] for frame in load(FRAMES, 1, "vectors")]

    def decibels(images: Sequence[Array]) -> Array:
        """Of the error, and of the flicker."""
        error = np.mean([squared_error(*each) for each in zip(images, one, other, strict=True)])
        flicker = squared_flicker(images, one, other, vectors[FRAMES.index(JUDGED[1])])
        return -10 * np.log10(np.array([error, flicker]))

    ladder = np.array([decibels(_combined(load(JUDGED, samples))) for samples in LADDER])

    def figures(images: Sequence[Array]) -> tuple[str, str]:
        gain, calm = decibels(images) - ladder[LADDER.index(SAMPLES)]
        return f"{gain:+.2f}", f"{10 ** (-calm / 20):.2f}"

    def row(frames: list[RenderBuffers], count: int) -> dict[str, str]:
        blended, alone = (_denoise(frames, radius, JUDGED) for radius in (RADIUS, 0))
        patch = min(worst_patch(*each) for each in zip(blended, alone, one, other, strict=True))
        needed = [
            np.exp(interpolated(level, levels, np.log(LADDER)))
            for level, levels in zip(decibels(blended), ladder.T, strict=True)
        ]
        given = [None] * len(frames) if build in shots.SHARP else vectors
        other_way = _denoise(list(map(_with_vectors, frames, given)), RADIUS, JUDGED)
        return {
            "Shot": build.__name__,
            "Subpixels": str(count),
            **dict(zip(("Gain", "Flicker"), figures(blended), strict=True)),
            "Worst patch": f"{patch:+.2f}",
            "Blender's samples": "{:.0f}, {:.0f}".format(*needed),
            "Other motion": ", ".join(figures(other_way)),
        }

    pixel_filter = PixelFilter.of(Options.of(subpixels=2))
    fine = [
        replace(frame, pixel_filter=pixel_filter) for frame in load(FRAMES, SAMPLES, "subpixels")
    ]
    return [row(load(FRAMES, SAMPLES), 1), row(fine, 2)]


def film(folder: Path) -> list[Row]:
    """A blurred shot side by side, a row for each frame."""
    load, samples = partial(_load, folder, shots.blurred_walk, FILM), SAMPLES // 2
    pixel_filter, theirs = PixelFilter.of(Options.of(subpixels=2)), load(samples)
    fine = [replace(frame, pixel_filter=pixel_filter) for frame in load(samples, "subpixels")]
    versions = {
        f"Blender's denoiser, {samples} samples": _combined(theirs),
        f"Quell, temporal={RADIUS}, subpixels=2": _denoise(fine, RADIUS, FILM),
    }
    return [{name: shown(shot[n]) for name, shot in versions.items()} for n in range(len(FILM))]


def _load(
    folder: Path,
    build: renders.Builder,
    numbers: Sequence[int],
    samples: int,
    kind: renders.Kind = "blender",
) -> list[RenderBuffers]:
    paths = zip(numbers, renders.shot(folder, build, numbers, samples, kind), strict=True)
    return [replace(read_frames(path)[0], number=number) for number, path in paths]


def _combined(frames: Iterable[RenderBuffers]) -> list[Array]:
    return [frame.passes["Combined"] for frame in frames]


def _with_vectors(frame: RenderBuffers, vectors: Array | None) -> RenderBuffers:
    roles = replace(frame.roles, vector=None if vectors is None else "Vector")
    scale = frame.pixel_filter.count if frame.pixel_filter else 1
    extra = {} if vectors is None else {"Vector": scale * vectors.repeat(scale, 0).repeat(scale, 1)}
    return replace(frame, passes={**frame.passes, **extra}, roles=roles)


def _denoise(frames: Sequence[RenderBuffers], radius: int, wanted: Sequence[int]) -> list[Array]:
    options, images = Options.of(temporal=radius), []
    for outcome in denoise_frames(Runner(options), options, frames, wanted=wanted):
        if isinstance(outcome, Failed):
            raise outcome.error
        images.append(outcome.passes["Combined"])
    return images
