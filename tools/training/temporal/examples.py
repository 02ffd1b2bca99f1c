"""Turns rendered shots into training examples, using the same code that denoises users' frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.animation.traces import RADIUS, as_frames
from benchmarks.quality.traces import ROLES
from denoise_core.correct.steps import denoise_parts
from denoise_core.filter.arrays import Array
from denoise_core.filter.runner import Runner
from denoise_core.monitor import QUIET
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.pipeline import denoise_still
from denoise_core.temporal.comparison import Comparison
from denoise_core.temporal.neighbourhood import Neighbourhood
from denoise_core.temporal.picture import blend_neighbours, denoise_again
from denoise_core.temporal.prepared import Decomposition, PreparedFrame, prepare

from . import SCORED_INDICES, SIDE

_COLOR = ROLES.color
_PASSES = _COLOR, "Denoising Albedo", "Denoising Normal"

Example = dict[str, Array]
"""Named images of the two scored frames, as frames x pictures x channels x height x width."""
Candidates = Callable[[Runner, Neighbourhood], tuple[Decomposition, list[Comparison]]]
"""A function that returns what a network blends: a frame, and the pictures compared with it."""


class Shot(NamedTuple):
    frames: list[PreparedFrame]
    references: list[tuple[Array, Array]]
    """Each scored frame's reference, as rendered and as denoised."""
    motion: Array
    """The exact motion vectors from the second scored frame to the first."""


def neighbours(runner: Runner, near: Neighbourhood) -> tuple[Decomposition, list[Comparison]]:
    return near.own.decompositions[_COLOR], [near.compared(each, _COLOR) for each in near.warps]


def detail(runner: Runner, near: Neighbourhood) -> tuple[Decomposition, list[Comparison]]:
    blended, samples = blend_neighbours(runner, near, _COLOR, QUIET)
    decomposition, again = denoise_again(
        runner, samples, _COLOR, blended, samples.guidance(), QUIET
    )
    return decomposition, [again]


def prepared_shots(runner: Runner, paths: Sequence[Path]) -> Iterator[Shot]:
    for index, path in enumerate(paths):
        random = np.random.default_rng(int(path.stem))
        traced = dict(np.load(path))
        light = _lighting(random, len(frames := as_frames(traced)))
        frames = list(map(light, frames))
        if random.random() < 0.12:  # Simulate a cut to another shot.
            shots = (as_frames(np.load(each)) for each in (*paths[index + 1 :], *paths))
            stranger = next(
                each for each in shots if each[0].pixel_filter == frames[0].pixel_filter
            )
            beyond = [slice(SCORED_INDICES[0]), slice(SCORED_INDICES[1] + 1, None)][
                random.integers(2)
            ]
            frames[beyond] = stranger[beyond]
        if (source := random.random()) < 0.25:  # Simulate files, which have no shared sample.
            frames = [replace(frame, shared_sample=None) for frame in frames]
        if source < 0.06:  # Simulate another renderer's files, which have only a colour pass.
            frames = [replace(frame, roles=Roles(_COLOR)) for frame in frames]
        options = Options.of(quality=random.choice(["high", "high", "high", "balanced", "fast"]))
        references = []
        for at, pixels in zip(SCORED_INDICES, traced["references"].astype(np.float32), strict=True):
            passes = dict(zip(_PASSES, np.split(pixels, 3, axis=2), strict=True))
            references.append(_reference(runner, light(RenderBuffers(passes, ROLES, at + 1))))
        yield Shot([_prepared(runner, options, f) for f in frames], references, traced["motion"])


def example(runner: Runner, shot: Shot, candidates: Candidates) -> Example:
    judged = []
    for number, (noisy, clean) in zip(SCORED_INDICES, shot.references, strict=True):
        own = shot.frames[number]
        by_distance = sorted(shot.frames, key=lambda each: abs(each.number - own.number))
        near = Neighbourhood(own)
        near.add(by_distance[1 : 2 * RADIUS + 1])
        images = _images(*candidates(runner, near)) | {
            "alone": [own.decompositions[_COLOR].sqrt_color[..., :3]],
            # The target keeps half the noise: noise only slows learning, but blur is learned.
            "truth": [np.sqrt((noisy + clean) / 2)],
            # Flicker is measured against the denoised reference. Its blur is the same in both
            # frames, whereas noise would hide the flicker.
            "smooth": [np.sqrt(clean)],
            "vectors": [shot.motion],
        }
        judged.append(images)
    return {
        name: np.moveaxis(np.array([each[name] for each in judged], np.float32), -1, 2)
        for name in judged[0]
    }


def _lighting(random: Generator, count: int) -> Callable[[RenderBuffers], RenderBuffers]:
    """Return a function that relights a frame in place, since few renders have changing light."""
    exposures, numbers = _exposures(random, count), np.arange(count)
    switch = (numbers - random.integers(count - 1)) / random.choice([1, 1, 3])
    shares = switch.clip(0, 1)[:: random.choice([1, -1])] * (random.random() < 0.2)
    if not shares.any() and random.random() < 0.2:  # The lamp flickers or fades.
        shares = (
            random.uniform(0, 0.4) * (random.random(count), numbers / count)[random.integers(2)]
        )
    strength = np.exp(random.normal(0, 1) + random.normal(0, 0.4, 3))
    direction, centre, reach = random.normal(0, 0.6, 3), random.random(2), random.uniform(0.2, 1)

    def lit(frame: RenderBuffers) -> RenderBuffers:
        color, _, normal = (frame.passes[name] for name in _PASSES)
        places = np.moveaxis(np.indices(color.shape[:2]), 0, 2) / len(color)
        near = 1 / (1 + np.square((places - centre) / reach).sum(axis=2))
        lamp = (near * (0.5 + normal @ direction).clip(0))[..., None] * strength
        gain = exposures[frame.number - 1] * (1 + shares[frame.number - 1] * lamp)
        color[..., :3] *= gain
        if frame.shared_sample is not None:
            frame.shared_sample[...] *= gain[:: len(color) // SIDE, :: len(color) // SIDE]
        return frame

    return lit


def _exposures(random: Generator, count: int) -> Array:
    """Return an exposure for each frame: usually constant, sometimes a fade or a flash."""
    exposures, kind = np.ones(count), random.random()
    if kind < 0.08:
        exposures *= random.uniform(0.7, 1.4) ** (np.arange(count) - count / 2)
    elif kind < 0.14:
        exposures[random.integers(count)] = np.exp(random.normal(0, 1))
    return exposures


def _prepared(runner: Runner, options: Options, buffers: RenderBuffers) -> PreparedFrame:
    return prepare(buffers, denoise_parts(runner, options, buffers, QUIET), QUIET)


def _reference(runner: Runner, frame: RenderBuffers) -> tuple[Array, Array]:
    clean = denoise_still(runner, Options.of(), frame).passes[_COLOR]
    return frame.passes[_COLOR].clip(0), clean.clip(0)


def _images(own: Decomposition, others: Sequence[Comparison]) -> dict[str, list[Any]]:
    return {
        "own": [own.sqrt_color[..., :3]],
        "noise": [own.noise],
        "sqrt_color": [each.sqrt_color[..., :3] for each in others],
        "relighting": [each.relighting[..., :3] for each in others],
        "features": [each.features for each in others],
        "seen": [each.warp[..., 2:] for each in others],
    }
