"""Running the networks for all the pictures that share one pair of guides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..backends.device_arrays import deliver
from ..backends.host import HostMemory
from ..backends.protocol import Image
from ..monitor import Monitor
from ..network.graph import ALIGNMENT
from ..options import Options
from . import runs
from .arrays import Array
from .early_stops import gain_for, surplus_of
from .halves import halves_as_floats, store
from .native import mirrored_outwards
from .picture import Kind, Picture
from .pixel_filter import PixelFilter
from .recipes import Recipe, prefilter_recipes, recipe_for
from .regions import WRAPPED_AXES
from .runner import Runner
from .scales import mix_scales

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


def denoise_guided(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Image]:
    """Each picture through its network. A result lies where its picture does.

    Call it inside `Runner.attempt`, with finite images.
    """
    recipes = [recipe_for(runner, guidance.options, p.kind, len(guidance.guides)) for p in pictures]
    recipes = [replace(r, runs=max(r.runs, p.runs)) for r, p in zip(recipes, pictures, strict=True)]
    bands = guidance.pixel_filter.bands(pictures[0].pixels.shape) if guidance.pixel_filter else []
    if len(bands) < 2:
        return list(_denoised(runner, guidance, pictures, recipes, slice(None), monitor))

    # Bands share one exposure, or their joins would show.
    uploaded = (runner.backend.upload(each.pixels[..., :3]) for each in pictures)
    recipes = [recipe.exposed_for(runner, next(uploaded)) for recipe in recipes]
    results, top = [np.empty(each.pixels.shape, np.float32) for each in pictures], 0
    for band, step in zip(bands, monitor.split([1] * len(bands)), strict=True):
        made = _denoised(runner, guidance, pictures, recipes, band.traced, step)
        for result, pixels in zip(results, made, strict=True):
            kept = pixels[band.kept]
            result[top : top + len(kept)] = kept
        top += len(kept)
    return results


def _denoised(
    runner: Runner,
    guidance: Guidance,
    pictures: Sequence[Picture],
    recipes: Sequence[Recipe],
    rows: slice,
    monitor: Monitor,
) -> Iterator[Image]:
    """Each picture in turn, as far as these rows of its traces go."""
    pixel_filter = guidance.pixel_filter
    count = pixel_filter.count if pixel_filter else 1
    areas = [count**2, 1] if pixel_filter else [1]
    prefilters = prefilter_recipes(runner, guidance.options, len(guidance.guides))
    costs = [recipe.cost * area for area in areas for recipe in prefilters]
    for picture, recipe in zip(pictures, recipes, strict=True):
        costs += [recipe.cost * area for area in areas[: 1 + picture.kind.is_light]]
    prepare = partial(_prepared, runner, guidance, pictures[0], iter(monitor.split(costs)), rows)

    if pixel_filter is None:
        as_traced = prepare([guide.traced(rows) for guide in guidance.guides], count)
        for picture, recipe in zip(pictures, recipes, strict=True):
            result = as_traced(picture, picture.traced(rows), recipe)
            result = deliver(runner.backend, result, like=picture.pixels)
            if picture.target is not None:
                yield store(picture.target, result, runner.options.thread_count)
            else:
                yield result.copy() if guidance.options.quality == "best" else result
        return

    backend, box = runner.backend, pixel_filter.box.apply
    guides = [backend.upload(guide.traced(rows)) for guide in guidance.guides]
    as_traced, in_pixels = prepare(guides, count), prepare(list(map(box, guides)), 1)
    del guides
    surplus = surplus_of(guidance.counts(rows), pixel_filter) if guidance.counts else None

    def finished(picture: Picture, recipe: Recipe) -> Image:
        """Only the output's size leaves a GPU."""
        traced = backend.upload(picture.traced(rows))
        fine = as_traced(picture, traced, recipe)
        result = pixel_filter.apply(fine)
        if picture.kind.is_light:
            noisy, mirrored = box(traced), replace(picture, mirrored=not picture.mirrored)
            coarse = in_pixels(mirrored, noisy, replace(recipe, runs=1))
            mix_scales(result, coarse, noisy, pixel_filter.threads)
        if surplus is not None and picture.kind in (Kind.COLOR, Kind.PART):
            result[..., :3] *= gain_for(traced, fine, backend.upload(surplus), pixel_filter)
        return backend.download(result)

    yield from map(finished, pictures, recipes)


def _prepared(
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
