"""Prefiltering a pair of guides, and running pictures through a network with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backends.host import HostMemory
from ..backends.protocol import Image
from ..monitor import Monitor
from ..network.graph import ALIGNMENT
from ..options import Options
from . import runs
from .arrays import Array
from .halves import halves_as_floats
from .native import mirrored_outwards
from .picture import Kind, Picture
from .pixel_filter import PixelFilter
from .recipes import Recipe, prefilter_recipes
from .regions import WRAPPED_AXES
from .runner import Runner

# What Cycles gives the shadow catcher: shade has none of the surface's pattern.
_FLAT_ALBEDO = 0.5


@dataclass(frozen=True, eq=False)
class Guidance:
    """What the pictures of one frame share."""

    options: Options
    guides: Sequence[Picture] = ()
    """The albedo, then the normal, as far as there are any."""
    pixel_filter: PixelFilter | None = None
    """With one, pictures and guides have subpixels, and their pixels are in main memory."""
    islands: Any = None
    counts: Callable[[slice], Image] | None = None
    """Reads rows of how many samples adaptive sampling gave each subpixel."""
    prefiltered: dict[object, list[Image]] | None = None
    """Where to keep the prefiltered guides, in main memory, if pictures come one by one."""

    def bands(self, picture: Picture) -> list[slice]:
        """Rows in which to read a picture as it was traced."""
        if self.pixel_filter is None:
            return [slice(0, None)]
        return [band.traced for band in self.pixel_filter.bands(picture.pixels.shape)]


def with_guides(
    runner: Runner,
    guidance: Guidance,
    first: Picture,
    steps: Iterator[Monitor],
    rows: slice,
    guides: Sequence[Array],
    count: int,
) -> Callable[[Picture, Array, Recipe], Image]:
    """Prefilters guides of `count` subpixels a side. Returns what denoises pixels of their size,
    into the back end's memory."""
    options, threads = guidance.options, runner.options.thread_count
    shifts = _shifts(first.pixels, options.wrap, count)
    # The network errs at the picture's edges. Otherwise the result is to be Open Image Denoise's.
    extends = options.quality == "best" or guidance.pixel_filter is not None
    wrapped = WRAPPED_AXES[options.wrap]
    margins = [ALIGNMENT if extends and axis not in wrapped else 0 for axis in (0, 1)]
    inside = tuple(slice(each, -each or None) for each in margins)

    def upload(pixels: Array) -> Image:
        if isinstance(runner.backend, HostMemory):  # A GPU converts them itself.
            pixels = halves_as_floats(pixels, threads)
        image = _rolled(runner.backend.upload(pixels), shifts)
        return mirrored_outwards(image, margins[0], margins[1], threads) if any(margins) else image

    def run(recipe: Recipe, main: Image, helpers: Sequence[Image], mirrored: bool = False) -> Image:
        result = runner.backend.empty(main.shape)
        result[..., 3:] = main[..., 3:]
        view = np.s_[:, :: -1 if mirrored else 1, :3]
        sources = [image[view] for image in (main, *helpers)]
        runs.apply(runner, recipe, sources, result[view], options.wrap, next(steps))
        return result

    prefilters = prefilter_recipes(runner, options, len(guides))
    kept, key = guidance.prefiltered, (rows.start, count, *shifts.values())
    if not prefilters:
        clean_guides = [upload(each)[..., :3] for each in guides]
    elif kept and key in kept:
        clean_guides = [runner.backend.upload(each) for each in kept[key]]
        for _ in prefilters:
            next(steps)
    else:
        pairs = zip(prefilters, guides, strict=True)
        clean_guides = [run(recipe, upload(guide)[..., :3], []) for recipe, guide in pairs]
        if kept is not None:
            kept[key] = [runner.backend.download(each) for each in clean_guides]

    def denoise(picture: Picture, pixels: Array, recipe: Recipe) -> Image:
        helpers = clean_guides[: recipe.network.inputs // 3 - 1]
        if helpers and picture.kind is Kind.SHADE:
            helpers[0] = np.full_like(helpers[0], _FLAT_ALBEDO)
        if options.noise == "shared":
            recipe = replace(recipe, interleaved=True)
        result = run(recipe, upload(pixels), helpers, picture.mirrored)[inside]
        return _rolled(result, {axis: -shift for axis, shift in shifts.items()})

    return denoise


def _shifts(pixels: Array, wrap: str, subpixels: int) -> dict[int, int]:
    """How far to roll each wrapping axis whose length the network's grid does not divide.

    The grid cannot close around such an axis. Starting it at the brightest line makes the result
    the same wherever the picture was cut open.
    """
    shifts = {}
    for axis in WRAPPED_AXES[wrap]:
        if pixels.shape[axis] * subpixels % ALIGNMENT:
            lines = pixels.sum((1 - axis, 2), np.float64)
            shifts[axis] = -int(lines.argmax()) * subpixels
    return shifts


def _rolled(image: Image, shifts: dict[int, int]) -> Image:
    return np.roll(image, tuple(shifts.values()), tuple(shifts)) if shifts else image
