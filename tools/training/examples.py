"""Turning rendered shots into examples, through the very code that denoises users' frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from denoise_core.filter.arrays import Array
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.filter.runner import Runner
from denoise_core.monitor import QUIET
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.parts import denoise
from denoise_core.passes.roles import Roles
from denoise_core.passes.split import split
from denoise_core.pipeline import denoise_still
from denoise_core.temporal.comparison import Comparison
from denoise_core.temporal.motion import warp_fields
from denoise_core.temporal.picture import blend_neighbours, compare_frames, denoise_again
from denoise_core.temporal.prepared import PreparedFrame, Signal, prepare

from . import JUDGED, SIDE

Example = dict[str, Array]
"""Images of the two judged frames, as frames x pictures x channels x height x width."""
Candidates = Callable[
    [Runner, PreparedFrame, Sequence[PreparedFrame]], tuple[Signal, list[Comparison]]
]
"""What a network has to blend for a frame, given its neighbours."""

_RADIUS = 2


def neighbours(
    runner: Runner, own: PreparedFrame, others: Sequence[PreparedFrame]
) -> tuple[Signal, list[Comparison]]:
    warps = warp_fields(own, others)
    return own.signals["color"], [
        compare_frames(own, each, "color", warps[each]) for each in others
    ]


def detail(
    runner: Runner, own: PreparedFrame, others: Sequence[PreparedFrame]
) -> tuple[Signal, list[Comparison]]:
    blended, samples = blend_neighbours(runner, own, warp_fields(own, others), "color", QUIET)
    signal, again = denoise_again(runner, samples, "color", blended, samples.guides(), QUIET)
    return signal, [again]


def examples(paths: Sequence[Path], candidates: Candidates) -> Iterator[Example]:
    runner = Runner(Options.of(backend="cpu", threads=1))
    for index, path in enumerate(paths):
        random = np.random.default_rng(int(path.stem))
        shot, stranger = dict(np.load(path)), np.load(paths[index - 1])["frames"]
        picks = np.arange(shot["frames"].shape[1]) * stranger.shape[1] // shot["frames"].shape[1]
        stranger, light = stranger[:, picks][:, :, picks], _lighting(random, len(stranger))
        frames = [
            _frame(number, light(number, pixels), None if shot["blurred"] else vectors)
            for number, (pixels, vectors) in enumerate(
                zip(shot["frames"], shot["vectors"], strict=True)
            )
        ]
        if random.random() < 0.12:  # A cut.
            for number in [range(JUDGED[0]), range(JUDGED[1] + 1, len(frames))][random.integers(2)]:
                frames[number] = _frame(number, stranger[number], None)
        if random.random() < 0.08:  # Another renderer's, with a colour alone.
            frames = [replace(frame, roles=Roles("color")) for frame in frames]
        options = Options.of(quality=random.choice(["high", "high", "high", "balanced", "fast"]))
        prepared = [_prepared(runner, options, f) for f in frames]
        judged = []
        for number, reference in zip(JUDGED, shot["references"], strict=True):
            own = prepared[number]
            near = [each for each in prepared if 0 < abs(each.number - number) <= _RADIUS]
            near.sort(key=lambda each: abs(each.number - number))
            noisy, clean = _reference(runner, light(number, reference))
            images = _images(*candidates(runner, own, near)) | {
                "alone": [own.signals["color"].roots[..., :3]],
                # Noise only slows learning, whereas the denoiser's blur would be learned.
                "truth": [np.sqrt((noisy + clean) / 2)],
                # That blur is the same in both frames, and noise would drown their flicker.
                "calm": [np.sqrt(clean)],
                "vectors": [shot["vectors"][number][..., :2]],
            }
            judged.append(images)
        yield {
            name: np.moveaxis(np.array([each[name] for each in judged], np.float32), -1, 2)
            for name in judged[0]
        }


def _lighting(random: Generator, count: int) -> Callable[[int, Array], Array]:
    """Changes the light of a frame, given its index. The renders seldom have a lamp switch."""
    exposures, numbers = _exposures(random, count), np.arange(count)
    switch = (numbers - random.integers(count - 1)) / random.choice([1, 1, 3])
    shares = switch.clip(0, 1)[:: random.choice([1, -1])] * (random.random() < 0.2)
    strength = np.exp(random.normal(0, 1) + random.normal(0, 0.4, 3))
    direction, centre, reach = random.normal(0, 0.6, 3), random.random(2), random.uniform(0.2, 1)

    def lit(number: int, pixels: Array) -> Array:
        pixels = pixels.astype(np.float32)
        places = np.moveaxis(np.indices(pixels.shape[:2]), 0, 2) / len(pixels)
        near = 1 / (1 + np.square((places - centre) / reach).sum(axis=2))
        lamp = (near * (0.5 + pixels[..., 6:] @ direction).clip(0))[..., None] * strength
        pixels[..., :3] *= exposures[number] * (1 + shares[number] * lamp)
        return pixels

    return lit


def _exposures(random: Generator, count: int) -> Array:
    """For each frame: mostly even, or else a fade or a flash."""
    exposures, kind = np.ones(count), random.random()
    if kind < 0.08:
        exposures *= random.uniform(0.7, 1.4) ** (np.arange(count) - count / 2)
    elif kind < 0.14:
        exposures[random.integers(count)] = np.exp(random.normal(0, 1))
    return exposures


def _prepared(runner: Runner, options: Options, buffers: RenderBuffers) -> PreparedFrame:
    parts = split(runner, options, buffers, QUIET)
    return prepare(buffers, parts, denoise(runner, parts, QUIET), QUIET)


def _frame(number: int, pixels: Array, vectors: Array | None, scale: int = 0) -> RenderBuffers:
    scale = scale or len(pixels) // SIDE
    guides = np.split(pixels.astype(np.float32), 3, axis=2)
    passes = dict(zip(("color", "albedo", "normal"), guides, strict=True))
    if vectors is not None:
        passes["vector"] = scale * vectors.repeat(scale, 0).repeat(scale, 1)
    roles = Roles("color", None, "albedo", "normal", None if vectors is None else "vector")
    fine = PixelFilter.of(Options.of(subpixels=scale, threads=1)) if scale > 1 else None
    return RenderBuffers(passes, roles, number, pixel_filter=fine)


def _reference(runner: Runner, pixels: Array) -> tuple[Array, Array]:
    clean = denoise_still(runner, Options.of(), _frame(0, pixels, None, scale=1)).passes["color"]
    return pixels[..., :3].clip(0), clean


def _images(own: Signal, others: Sequence[Comparison]) -> dict[str, list[Any]]:
    return {
        "own": [own.roots[..., :3]],
        "noise": [own.noise],
        "roots": [each.roots[..., :3] for each in others],
        "relighting": [each.relighting[..., :3] for each in others],
        "features": [each.features for each in others],
        "seen": [
            (np.abs(each.warp - (SIDE - 1) / 2) <= SIDE / 2).all(2, keepdims=True)
            for each in others
        ],
    }
