"""Denoising a picture, or several that belong together, with every option for pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..backends.device_arrays import deliver, on_device
from ..backends.host import HOST
from ..backends.protocol import Image, Memory
from ..errors import QuellError
from ..monitor import QUIET, Monitor
from ..options import Options
from . import alpha
from .arrays import as_array, check_same_size
from .diagnosis import has_negative_light, settle_options, spikes_in
from .finish import grain_factor, mixed, plus_light, times_light
from .guided import Picture, denoise_guided, made_finite
from .islands import denoise_islands
from .recipes import Kind
from .regions import spread
from .repair import HALF_MAX, with_overflow
from .runner import Runner
from .spikes import Spikes
from .subpixels import PixelFilter

IMAGES_A_PICTURE = 8
"""How many images of its size a picture has alive at most, while it is mixed or made to add up."""
# How far from a negative sample denoising may carry it.
_NEGATIVE_REACH = 8


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A picture that the networks are done with."""

    noisy: Picture
    """Without what was set aside."""
    clean: Image
    aside: Image | None = None
    """Light to add at the very end: spikes, and negative values."""


def denoise_picture(
    runner: Runner,
    options: Options,
    color: Any,
    albedo: Any = None,
    normal: Any = None,
    monitor: Monitor = QUIET,
    *,
    islands: Any = None,
    pixel_filter: PixelFilter | None = None,
) -> Image:
    """The colour denoised, as height x width x channels; without a colour, the one guide given.

    With a filter, the arrays are subpixels, and the result has the output's size.
    """
    given = checked(color, albedo, normal)
    if pixel_filter:
        pixel_filter.check(given[0].name, given[0].pixels)
        if islands is not None:
            raise QuellError("Filtering subpixels down would mix UV islands. Set subpixels to 1.")
    options = settle_options(options, given[0])
    if options.negative == "keep" and not has_negative_light(given[0].pixels):
        options = replace(options, negative="clip")
    spikes = spikes_in(options, given[0], given[1:], monitor)

    overflows = not given[0].pixels.max() < HALF_MAX

    def place() -> Memory:
        if islands is not None or pixel_filter or spikes or options.grain:
            return HOST
        if options.strength == 1 or on_device(given[0].pixels):
            return runner.backend
        return runner.memory_for(4 * given[0].pixels.size * IMAGES_A_PICTURE)

    def work() -> Image:
        noisy, *guides = made_finite(place(), given, monitor)
        if pixel_filter:
            fine = noisy.pixels
            noisy = replace(noisy, pixels=pixel_filter.apply(fine), subpixels=lambda: fine)
        (done,) = denoise_diagnosed(
            runner, options, {noisy: spikes}, guides, islands, monitor, pixel_filter
        )
        before = done.noisy.pixels
        result = settled(options, before, done.clean)
        if options.grain and noisy.kind is Kind.COLOR:
            result = times_light(result, grain_factor(before, result, options.grain))
        result = mixed(before, result, options.strength)
        result = result if done.aside is None else plus_light(result, done.aside)
        result = with_overflow(noisy.pixels, result) if overflows else result
        return deliver(runner.backend, result, like=given[0].pixels)

    return runner.attempt(work, monitor)


def checked(color: Any, albedo: Any, normal: Any) -> list[Picture]:
    """The picture to denoise and then its guides, once they are known to fit together."""
    given = {
        "colour": (color, Kind.COLOR),
        "albedo": (albedo, Kind.ALBEDO),
        "normal": (normal, Kind.NORMAL),
    }
    pictures = [
        Picture(name, as_array(name, value, (1, 3, 4)), kind)
        for name, (value, kind) in given.items()
        if value is not None
    ]
    if color is None and len(pictures) != 1:
        raise QuellError("There is no colour. Give one, or else an albedo or a normal alone.")
    if color is not None and normal is not None and albedo is None:
        raise QuellError("A normal needs an albedo. Give the albedo too, or neither.")
    check_same_size({picture.name: picture.pixels for picture in pictures})
    return pictures


def denoise_diagnosed(
    runner: Runner,
    options: Options,
    spiked: Mapping[Picture, Spikes | None],
    guides: Sequence[Picture],
    islands: Any,
    monitor: Monitor,
    pixel_filter: PixelFilter | None,
) -> list[Cleaned]:
    """As `denoise_together`, with what the network cannot take set aside."""
    pictures = list(spiked)

    tame, real, negatives = list(pictures), {}, {}
    for index, (picture, spikes) in enumerate(spiked.items()):
        if picture.kind is Kind.COVERAGE:
            continue
        if spikes:
            tame[index] = picture.derived(spikes.removed, pixel_filter)
            with_real = picture.derived(partial(spikes.removed, keep_real=True), pixel_filter)
            real[index] = (with_real.pixels - tame[index].pixels)[..., :3]
        if options.negative == "keep" and has_negative_light(tame[index].traced()):
            negatives[index] = tame[index].derived(_overshoot, pixel_filter, kind=Kind.COLOR)
            tame[index] = tame[index].derived(_magnitude, pixel_filter)
    everything = [*tame, *negatives.values()]
    results = denoise_together(runner, options, everything, guides, islands, monitor, pixel_filter)
    # The network would fill the rest of the picture with a faint glow.
    below = {
        index: clean * spread(noisy.pixels > 0, _NEGATIVE_REACH)
        for (index, noisy), clean in zip(negatives.items(), results[len(tame) :], strict=True)
    }

    def aside(index: int) -> Image | None:
        if tame[index] is pictures[index]:
            return None
        taken = (pictures[index].pixels - tame[index].pixels)[..., :3]
        clean = np.zeros_like(taken) + real.get(index, 0) - below.get(index, 0)
        return mixed(taken, clean, options.strength)

    return [Cleaned(each, results[index], aside(index)) for index, each in enumerate(tame)]


def _magnitude(image: Image) -> Image:
    """Clipping instead would leave pure colours, whose hue the network shifts."""
    return np.dstack([np.abs(image[..., :3]), image[..., 3:]])


def _overshoot(image: Image) -> Image:
    """How far the magnitude lies above the value."""
    return (-2 * image[..., :3]).clip(0)


def denoise_together(
    runner: Runner,
    options: Options,
    pictures: Sequence[Picture],
    guides: Sequence[Picture],
    islands: Any,
    monitor: Monitor,
    pixel_filter: PixelFilter | None,
) -> list[Image]:
    """As `denoise_guided`, but with islands and alpha. The first has the alpha."""
    color = pictures[0].pixels
    has_alpha = options.alpha == "denoise" and alpha.is_coverage(color)
    everything = [*pictures, *(alpha.alpha_pictures(pictures[0]) if has_alpha else [])]
    if islands is not None:
        results = denoise_islands(runner, options, everything, guides, islands, monitor)
    else:
        results = denoise_guided(runner, options, everything, guides, monitor, pixel_filter)
    results, alphas = results[: len(pictures)], results[len(pictures) :]
    if alphas:
        results[0][..., 3:], factor = alpha.combine(color, alphas)
        for picture, result in zip(pictures, results, strict=True):
            if (picture is pictures[0] or picture.kind is Kind.PART) and not picture.is_straight:
                result[..., :3] *= factor
    return results


def settled(options: Options, noisy: Image, clean: Image) -> Image:
    """The last word on a denoised alpha, after whatever has blended the picture."""
    has_new_alpha = options.alpha == "denoise" and noisy.shape[2] == 4
    return alpha.settled(noisy, clean) if has_new_alpha else clean
