"""Running the networks on a frame's pictures, and bringing subpixels to the output's size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..backends.device_arrays import deliver
from ..backends.protocol import Image
from ..filter.guided import Guidance, with_guides
from ..filter.halves import store
from ..filter.picture import Kind, Picture
from ..filter.recipes import Recipe, prefilter_recipes, recipe_for
from ..filter.runner import Runner
from ..monitor import Monitor
from .early_stops import gain_for, surplus_of
from .scales import mix_scales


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
    prepare = partial(with_guides, runner, guidance, pictures[0], iter(monitor.split(costs)), rows)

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
