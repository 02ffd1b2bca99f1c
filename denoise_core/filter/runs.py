"""Applying a recipe with wrapping edges, in mirrored runs, and to interleaved pictures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..backends.protocol import Image
from ..monitor import Monitor
from .recipes import Recipe
from .regions import WRAPPED_AXES
from .runner import Runner

MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
"""The direction of the rows and of the columns in each mirrored run: 1 forwards, -1 backwards."""


def apply(
    runner: Runner,
    recipe: Recipe,
    sources: Sequence[Image],
    target: Image,
    wrap: str,
    monitor: Monitor,
) -> None:
    """Fill the target with the mean of the recipe's runs."""
    recipe = recipe.exposed_for(runner, sources[0])
    if recipe.interleaved:
        # Denoise the four interleaved pictures first. Their errors differ, so the run on the whole
        # picture then removes those as noise.
        recipe, between = replace(recipe, interleaved=False), runner.backend.empty(target.shape)
        *steps, monitor = monitor.split([1, 1, 1, 1, 4])
        for (row, column), step in zip(product((0, 1), repeat=2), steps, strict=True):
            if (part := between[row::2, column::2]).size:
                parts = [image[row::2, column::2] for image in sources]
                apply(runner, recipe, parts, part, wrap, step)
        sources = [between, *sources[1:]]
    if wrap == "none":
        _average(runner, recipe, sources, target, monitor)
        return
    margin, inside = recipe.network.overlap, [slice(None), slice(None)]
    for axis in WRAPPED_AXES[wrap]:
        sources = [_continued(image, axis, margin) for image in sources]
        inside[axis] = slice(margin, -margin)
    padded = runner.backend.empty(sources[0].shape)
    _average(runner, recipe, sources, padded, monitor)
    target[...] = padded[tuple(inside)]


def _average(
    runner: Runner, recipe: Recipe, sources: Sequence[Image], target: Image, monitor: Monitor
) -> None:
    first, *steps = monitor.split([1] * recipe.runs)
    recipe.apply(runner, list(sources), first, target)
    for (rows, columns), step in zip(MIRRORS[1:], steps, strict=False):
        mirrored = [image[::rows, ::columns] for image in sources]
        target += recipe.apply(runner, mirrored, step)[::rows, ::columns]
    if steps:
        target /= recipe.runs


def _continued(image: Image, axis: int, margin: int) -> Image:
    """Extend the image by `margin` at both ends of an axis, wrapping around as often as needed."""
    size = image.shape[axis]
    repeats, rest = divmod(margin, size)
    whole = (slice(None),) * axis
    before, after = image[(*whole, slice(size - rest, size))], image[(*whole, slice(0, rest))]
    return np.concatenate([before, *[image] * (2 * repeats + 1), after], axis)
