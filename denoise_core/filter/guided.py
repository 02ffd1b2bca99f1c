"""Prefiltering a pair of guides, and running pictures through a network with them."""

from collections.abc import Callable, Iterator, Sequence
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
from .half_floats import halves_as_floats, store
from .native import mirrored_outwards
from .picture import Kind, Picture
from .pixel_filter import PixelFilter
from .recipes import Recipe, prefilter_recipes, recipe_for
from .regions import WRAPPED_AXES
from .runner import Runner

# Shade has none of the surface's pattern, so it gets a flat albedo, as Cycles' shadow catcher does.
_FLAT_ALBEDO = 0.5


@dataclass(frozen=True, eq=False)
class Guidance:
    """The options, guides and other data that all pictures of one frame are denoised with."""

    options: Options
    guides: Sequence[Picture] = ()
    """The guide passes: none, the albedo, or the albedo and then the normal."""
    pixel_filter: PixelFilter | None = None
    """The filter that makes pixels of subpixels, if the pictures and guides have subpixels. Their
    `pixels` are then in main memory."""
    islands: Any = None
    counts: Callable[[slice], Image] | None = None
    """A function that reads rows of the sample counts that adaptive sampling gave the subpixels."""
    defocus: float | None = None
    """The diameter, in pixels, that depth of field gives a distant point, if that is known."""
    prefiltered: dict[object, list[Image]] | None = None
    """A cache of the prefiltered guides in main memory, for pictures denoised one by one."""

    def bands(self, picture: Picture) -> list[slice]:
        """Return the bands of rows in which to read `picture.traced`. Whole pixels are one band."""
        if self.pixel_filter is None:
            return [slice(0, None)]
        return [band.traced for band in self.pixel_filter.bands(picture.pixels.shape)]


def denoise_guided(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Image]:
    """Denoise pictures that have no subpixels, each with the network for its kind.

    A result is on the GPU only if its picture is. Call this inside `Runner.attempt`, with finite
    images.
    """
    options, guides = guidance.options, [each.pixels for each in guidance.guides]
    prefilters = prefilter_recipes(runner, options, len(guides))
    recipes = [recipe_for(runner, options, each.kind, len(guides)) for each in pictures]
    steps = iter(monitor.split([each.cost for each in (*prefilters, *recipes)]))
    guided = GuidedRuns(runner, guidance, pictures[0], steps, slice(None), guides, 1, prefilters)

    def denoised(picture: Picture, recipe: Recipe) -> Image:
        result = guided.denoise(picture, picture.pixels, recipe)
        result = deliver(runner.backend, result, like=picture.pixels)
        if picture.target is not None:
            return store(picture.target, result, runner.options.thread_count)
        return result.copy() if options.quality == "best" else result

    return list(map(denoised, pictures, recipes))


class GuidedRuns:
    """Prefilters guides of `scale` times the output's size, and denoises pictures of that size.

    Each run of a network reports its progress to the next monitor in `steps`.
    """

    def __init__(
        self,
        runner: Runner,
        guidance: Guidance,
        first: Picture,
        steps: Iterator[Monitor],
        rows: slice,
        guides: Sequence[Array],
        scale: float,
        prefilters: Sequence[Recipe],
    ) -> None:
        options, backend = guidance.options, runner.backend
        self._runner, self._options, self._steps = runner, options, steps
        self._shifts = _shifts(first.pixels, options.wrap, scale)
        # The network errs at a picture's edges, so `best` and subpixels mirror the picture
        # outwards. Other settings do not, so that their result matches Open Image Denoise's.
        extends = options.quality == "best" or guidance.pixel_filter is not None
        wrapped = WRAPPED_AXES[options.wrap]
        self._margins = [ALIGNMENT if extends and axis not in wrapped else 0 for axis in (0, 1)]

        kept, key = guidance.prefiltered, (rows.start, scale, *self._shifts.values())
        if not prefilters:
            self._guides = [self._extended(each)[..., :3] for each in guides]
        elif kept and key in kept:
            self._guides = [backend.upload(each) for each in kept[key]]
            for _ in prefilters:
                next(steps)
        else:
            pairs = zip(prefilters, guides, strict=True)
            self._guides = [self._run(r, self._extended(each)[..., :3], []) for r, each in pairs]
            if kept is not None:
                kept[key] = [backend.download(each) for each in self._guides]

    @property
    def guides(self) -> list[Image]:
        """The guides after prefiltering, without their mirrored margins."""
        return list(map(self._cropped, self._guides))

    def denoise(self, picture: Picture, pixels: Array, recipe: Recipe) -> Image:
        """Denoise `pixels` with the guides. The result lies in the back end's memory."""
        helpers = self._guides[: recipe.network.inputs // 3 - 1]
        if helpers and picture.kind is Kind.SHADE:
            helpers[0] = np.full_like(helpers[0], _FLAT_ALBEDO)
        if self._options.noise == "shared":
            recipe = replace(recipe, interleaved=True)
        return self._cropped(self._run(recipe, self._extended(pixels), helpers, picture.mirrored))

    def _extended(self, pixels: Array) -> Image:
        backend, threads = self._runner.backend, self._runner.options.thread_count
        if isinstance(backend, HostMemory):  # A GPU back end converts half floats itself.
            pixels = halves_as_floats(pixels, threads)
        image, (rows, columns) = _rolled(backend.upload(pixels), self._shifts), self._margins
        return mirrored_outwards(image, rows, columns, threads) if rows or columns else image

    def _cropped(self, image: Image) -> Image:
        inside = tuple(slice(each, -each or None) for each in self._margins)
        return _rolled(image[inside], {axis: -shift for axis, shift in self._shifts.items()})

    def _run(
        self, recipe: Recipe, main: Image, helpers: Sequence[Image], mirrored: bool = False
    ) -> Image:
        runner, wrap = self._runner, self._options.wrap
        result = runner.backend.empty(main.shape)
        view = np.s_[:, :: -1 if mirrored else 1, :3]
        sources = [image[view] for image in (main, *helpers)]
        runs.apply(runner, recipe, sources, result[view], wrap, next(self._steps))
        # Alpha comes last, so that new memory is first touched by all the network's threads.
        result[..., 3:] = main[..., 3:]
        return result


def _shifts(pixels: Array, wrap: str, scale: float) -> dict[int, int]:
    """Return how far to roll each wrapping axis whose length the network's grid does not divide.

    The grid cannot close around such an axis. Starting it at the brightest line makes the result
    the same wherever the picture was cut open.
    """
    shifts = {}
    for axis in WRAPPED_AXES[wrap]:
        if pixels.shape[axis] * scale % ALIGNMENT:
            lines = pixels.sum((1 - axis, 2), np.float64)
            shifts[axis] = -int(lines.argmax() * scale)
    return shifts


def _rolled(image: Image, shifts: dict[int, int]) -> Image:
    return np.roll(image, tuple(shifts.values()), tuple(shifts)) if shifts else image
