"""Denoising pictures that have subpixels, and bringing them to the output's size.

The network smooths over a fixed number of its own pixels, so in subpixels it keeps more detail and
leaves more blotches. Light therefore goes through it at three sizes, and the corrector weighs the
results.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ..backends.protocol import Image
from ..filter.guided import Guidance, GuidedRuns
from ..filter.picture import Kind, Picture
from ..filter.pixel_filter import PixelFilter
from ..filter.recipes import Recipe, prefilter_recipes, recipe_for
from ..filter.runner import Runner
from ..monitor import Monitor
from .corrector import Candidates
from .early_stops import gain_for, surplus_of

# Cycles adds emission to the albedo, and no surface reflects more than 1. A lamp's rough reflection
# goes a little beyond that in single subpixels, and would sparkle if they counted as emitters.
_EMISSIVE_ALBEDO = 1.25


def denoise_subpixels(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Image]:
    """Denoise the pictures' subpixels in bands, and return them at the output's size.

    The results lie in main memory. Call this inside `Runner.attempt`, with finite images.
    """
    down = guidance.pixel_filter
    assert down
    # Measure each picture's exposure once, or the joins between its bands would show.
    recipes = [
        recipe_for(runner, guidance.options, each.kind, len(guidance.guides)).exposed_for(
            runner, runner.backend.upload(each.pixels[..., :3])
        )
        for each in pictures
    ]
    bands, top = down.bands(pictures[0].pixels.shape), 0
    results = [np.empty(each.pixels.shape, np.float32) for each in pictures]
    for band, step in zip(bands, monitor.split([1] * len(bands)), strict=True):
        made = _denoised_band(runner, guidance, down, pictures, recipes, band.traced, step)
        for result, pixels in zip(results, made, strict=True):
            kept = pixels[band.kept]
            result[top : top + len(kept), :, :3] = kept
        top += len(kept)
    for result, picture in zip(results, pictures, strict=True):
        result[..., 3:] = picture.pixels[..., 3:]
    return results


def _denoised_band(
    runner: Runner,
    guidance: Guidance,
    down: PixelFilter,
    pictures: Sequence[Picture],
    recipes: Sequence[Recipe],
    rows: slice,
    monitor: Monitor,
) -> Iterator[Image]:
    """Denoise these rows of subpixels, and yield each picture's pixels without alpha."""
    backend, box, halve = runner.backend, down.box.apply, replace(down, count=2).box.apply
    prefilters = [
        prefilter_recipes(runner, guidance.options, len(guidance.guides), size)
        for size in ("base", "small")
    ]
    areas = down.count**2, 1, 1 / 4
    costs = [each.cost * areas[size] for size in (0, 1) for each in prefilters[size]]
    for picture, recipe in zip(pictures, recipes, strict=True):
        sizes = areas if _is_corrected(picture, recipe) else areas[:1]
        costs += [recipe.cost * area for area in sizes] * (2 if picture.direct else 1)
    runs = partial(GuidedRuns, runner, guidance, pictures[0], iter(monitor.split(costs)), rows)

    guides = [backend.upload(guide.traced(rows)) for guide in guidance.guides]
    in_subpixels = runs(guides, down.count, prefilters[0])
    emission = [_emission(each, down) for each in guides[:1]]
    guides = list(map(box, guides))
    in_pixels = runs(guides, 1, prefilters[1])
    in_halves = runs(list(map(halve, in_pixels.guides)), 1 / 2, [])
    albedos = [backend.download(each) for each in (*in_pixels.guides[:1], *guides[:1], *emission)]
    surplus = surplus_of(guidance.counts(rows), down) if guidance.counts else None

    def denoised(picture: Picture, recipe: Recipe, traced: Image) -> Image:
        """Denoise, filter down and correct one image. Its subpixels never leave a GPU."""
        fine = in_subpixels.denoise(picture, traced, recipe)
        result = down.apply(fine)
        if not _is_corrected(picture, recipe):
            return backend.download(result)
        mean, gain = box(fine), None
        if surplus is not None and picture.kind is not Kind.SHADE:
            gain = backend.download(gain_for(traced, fine, backend.upload(surplus), down))
        del fine  # The images that follow reuse its memory.
        noisy, once = box(traced), replace(recipe, runs=1)
        differences = (
            down.apply(traced) - result,
            in_pixels.denoise(replace(picture, mirrored=not picture.mirrored), noisy, once) - mean,
            in_halves.denoise(picture, halve(noisy), once) - halve(mean),
        )
        del noisy, mean
        result, residual, to_pixels, to_halves = map(backend.download, (result, *differences))
        shown = albedos if picture.kind is not Kind.SHADE else []
        candidates = Candidates(
            result, residual, to_pixels, to_halves, shown, down, guidance.defocus
        )
        light = candidates.corrected()
        if gain is not None:
            light *= gain
        return light if recipe.encoding.hdr else np.minimum(light, 1)

    for picture, recipe in zip(pictures, recipes, strict=True):
        shares = (backend.upload(each)[..., :3] for each in _shares(picture, rows))
        yield reduce(np.add, (denoised(picture, recipe, each) for each in shares))


def _emission(albedo: Image, down: PixelFilter) -> Image:
    """Return the mean of what each pixel's subpixels have beyond the albedo of any surface."""
    if albedo.max() <= _EMISSIVE_ALBEDO:
        return np.zeros_like(albedo[:: down.count, :: down.count])
    return down.box.apply(np.maximum(albedo, _EMISSIVE_ALBEDO)) - _EMISSIVE_ALBEDO


def _shares(picture: Picture, rows: slice) -> list[Image]:
    """Split the light in these rows of subpixels into direct light, if it has any, and the rest.

    Direct light has little noise, so by itself it keeps detail that the network would smooth away.
    """
    traced = picture.traced(rows)
    if not picture.direct:
        return [traced]
    direct = np.minimum(picture.direct(rows), traced[..., :3]).clip(0)
    return [traced[..., :3] - direct, direct] if direct.any() else [traced]


def _is_corrected(picture: Picture, recipe: Recipe) -> bool:
    return picture.kind.is_light and not recipe.encoding.signed
