"""Denoising pictures that belong together, with what the network cannot take set aside."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..backends.protocol import Image
from ..monitor import Monitor
from . import alpha
from .emitters import keep_emitted_light
from .finish import mixed
from .guided import Guidance, denoise_guided
from .islands import denoise_islands
from .picture import Kind, Picture
from .regions import spread
from .runner import Runner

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


def denoise_pictures(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Cleaned]:
    pixel_filter, tame, real, negatives = guidance.pixel_filter, list(pictures), {}, {}
    for index, picture in enumerate(pictures):
        if spikes := picture.spikes:
            tame[index] = picture.remade(spikes.removed, pixel_filter)
            with_real = picture.remade(partial(spikes.removed, keep_real=True), pixel_filter)
            real[index] = (with_real.pixels - tame[index].pixels)[..., :3]
        if picture.is_signed:
            negatives[index] = tame[index].derived(_overshoot, pixel_filter, kind=Kind.COLOR)
            tame[index] = tame[index].derived(_magnitude, pixel_filter)

    results = denoise_with_alpha(runner, guidance, [*tame, *negatives.values()], monitor)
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
        return mixed(taken, clean, guidance.options.strength)

    return [Cleaned(each, results[index], aside(index)) for index, each in enumerate(tame)]


def _magnitude(image: Image) -> Image:
    """Clipping instead would leave pure colours, whose hue the network shifts."""
    return np.dstack([np.abs(image[..., :3]), image[..., 3:]])


def _overshoot(image: Image) -> Image:
    """How far the magnitude lies above the value."""
    return (-2 * image[..., :3]).clip(0)


def denoise_with_alpha(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Image]:
    """The first has the alpha."""
    color = pictures[0]
    everything = [*pictures, *(alpha.alpha_pictures(color) if color.has_noisy_alpha else [])]
    lit = [each for each in everything if not each.is_black]
    denoise = denoise_guided if guidance.islands is None else denoise_islands
    clean = dict(zip(lit, denoise(runner, guidance, lit, monitor) if lit else [], strict=True))
    keep_emitted_light(guidance, clean)
    results = [each.pixels.copy() if each.is_black else clean[each] for each in everything]
    if color.has_noisy_alpha:
        results[0][..., 3:], factor = alpha.combine(color.pixels, results[len(pictures) :])
        for picture, result in zip(pictures, results, strict=False):
            if (picture is color and not color.is_straight) or picture.kind is Kind.PART:
                result[..., :3] *= factor
    return results[: len(pictures)]
