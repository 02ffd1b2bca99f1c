"""Running the networks for all the pictures that share one pair of guides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from .bands import copy_into, halves_as_floats
from .picture import Kind, Picture
from .pixel_filter import PixelFilter
from .recipes import Recipe, prefilter_recipes, recipe_for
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
    """With one, all is in main memory, and the pictures and guides have subpixels."""
    islands: Any = None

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
    options, guides, pixel_filter = guidance.options, guidance.guides, guidance.pixel_filter
    shifts = _shifts(pictures[0].pixels, options.wrap, pixel_filter.count if pixel_filter else 1)
    # The network errs at the picture's edges. Otherwise the result is to be Open Image Denoise's.
    extends = options.quality == "best" or pixel_filter is not None
    wrapped = WRAPPED_AXES[options.wrap]
    margins = [ALIGNMENT if extends and axis not in wrapped else 0 for axis in (0, 1)]
    inside = tuple(slice(each, -each or None) for each in margins)
    threads = runner.options.thread_count

    def upload(picture: Picture) -> Image:
        pixels = picture.traced(rows)
        if isinstance(runner.backend, HostMemory):  # A GPU converts them itself.
            pixels = halves_as_floats(pixels, threads)
        image = _rolled(runner.backend.upload(pixels), shifts)
        return (
            np.pad(image, [*((each, each) for each in margins), (0, 0)], "reflect")
            if any(margins)
            else image
        )

    def run(
        recipe: Recipe, main: Image, helpers: Sequence[Image], step: Monitor, mirrored: bool = False
    ) -> Image:
        result = runner.backend.empty(main.shape)
        result[..., 3:] = main[..., 3:]
        view = np.s_[:, :: -1 if mirrored else 1, :3]
        sources = [image[view] for image in (main, *helpers)]
        runs.apply(runner, recipe, sources, result[view], options.wrap, step)
        return result

    prefilters = prefilter_recipes(runner, options, len(guides))
    steps = iter(monitor.split([recipe.cost for recipe in (*prefilters, *recipes)]))
    clean_guides = []
    for index, guide in enumerate(guides):
        image = upload(guide)[..., :3]
        clean_guides.append(run(prefilters[index], image, [], next(steps)) if prefilters else image)
    for picture, recipe in zip(pictures, recipes, strict=True):
        helpers = clean_guides[: recipe.network.inputs // 3 - 1]
        if helpers and picture.kind is Kind.SHADE:
            helpers[0] = np.full_like(helpers[0], _FLAT_ALBEDO)
        if options.noise == "shared":
            recipe = replace(recipe, interleaved=True)
        result = run(recipe, upload(picture), helpers, next(steps), picture.mirrored)[inside]
        result = _rolled(result, {axis: -shift for axis, shift in shifts.items()})
        result = deliver(runner.backend, result, like=picture.pixels)
        if picture.target is not None:
            result = copy_into(picture.target, result, threads)
        elif pixel_filter:
            result = pixel_filter.apply(result)
        elif any(margins):
            result = result.copy()
        yield result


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
