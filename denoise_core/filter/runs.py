"""Applying a recipe across wrapping edges, and from several sides."""

from collections.abc import Sequence

import numpy as np

from ..backends.protocol import Image
from ..monitor import Monitor
from .recipes import Recipe
from .runner import Runner

WRAPPED_AXES = {"none": (), "x": (1,), "xy": (0, 1)}

MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
"""The directions of the rows and columns in each run."""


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
    """The image with its other side added at both ends of an axis, as often as it takes."""
    size = image.shape[axis]
    repeats, rest = divmod(margin, size)
    whole = (slice(None),) * axis
    before, after = image[(*whole, slice(size - rest, size))], image[(*whole, slice(0, rest))]
    return np.concatenate([before, *[image] * (2 * repeats + 1), after], axis)
