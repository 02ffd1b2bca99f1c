"""Putting a frame's denoised pictures together again, as passes that still add up."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from ..backends.protocol import Image
from ..filter.bands import over_image
from ..filter.picture import mixed, settled
from ..filter.regions import Mask, spread
from ..options import Options
from . import names
from .parts import Parts

# A denoised Color below this is black. Dividing by less would only magnify errors.
_DARKEST = 1e-4
# The most that a light pass may hold, so that it fits a file of half floats.
_BRIGHTEST = 60_000
# Lets parts that all came out black share what light the colour has there.
_TRACE = np.float32(1e-20)


def put_together(
    parts: Parts, denoised: Mapping[str, Image], options: Options, threads: int
) -> dict[str, Image]:
    """The passes to replace. The denoised pictures are left as they are."""
    color = next(iter(parts.pictures))
    clean = dict(denoised)
    for tint in dict.fromkeys(parts.colors.values()):
        noisy = parts.passes[tint][..., :3]
        clean[tint] = _clean_color(noisy, clean[tint]) if tint in clean else noisy
    room = {name: clean[tint] > 0 for name, tint in parts.colors.items()} | parts.rests
    if parts.sums:
        clean[color] = _consensus(clean, color, parts.sums, room, threads)
    clean[color] = settled(options, parts.passes[color], clean[color])
    for members in parts.sums:
        clean |= _fitted(clean, color, members, room, threads)

    result = {
        name: mixed(picture.pixels, clean[name], options.strength)
        for name, picture in parts.pictures.items()
        if name not in parts.rests
    }
    for group, name in parts.skies.items():
        sky = clean[name] * parts.rests.get(name, True)
        result[group] = result[group] + mixed(parts.pictures[name].pixels, sky, options.strength)
    for name, tint in parts.colors.items():
        if name in result and tint in result:
            result[tint] = np.maximum(result[tint], room[name] * result[name] / _BRIGHTEST)
    for name, tint in parts.colors.items():
        if name in result:
            result[name] = divided(result[name], result.get(tint, clean[tint]))
    return {name: _shaped_like(parts.passes[name], image) for name, image in result.items()}


def _clean_color(noisy: Image, clean: Image) -> Image:
    """A denoised Color pass that is black where its surfaces are not, and nowhere else."""
    seen = noisy > 0
    there = seen | (spread(seen, 3) & (clean > _DARKEST))
    # The network stops at 1, which a shader may exceed.
    return np.where(noisy > 1, noisy, there * np.maximum(clean, _DARKEST))


def _confined(
    clean: Mapping[str, Image], members: Sequence[str], room: Mapping[str, Mask], rows: slice
) -> list[Image]:
    """A band of each part: above zero exactly where it can hold light."""
    return [
        np.multiply(clean[name][rows] + _TRACE, room[name][rows] if name in room else True)
        for name in members
    ]


def _consensus(
    clean: Mapping[str, Image],
    color: str,
    sums: Sequence[Sequence[str]],
    room: Mapping[str, Mask],
    threads: int,
) -> Image:
    """A mean of the denoised colour and of each sum: they show one thing and err differently."""
    result = clean[color].copy()

    def work(rows: slice) -> None:
        mean, weights = result[rows, :, :3], np.float32(1)
        lit = np.ones_like(mean, bool)
        for members in sums:
            values = _confined(clean, members, room, rows)
            total = sum(values)
            trusted = sum(_trust(name) * each for name, each in zip(members, values, strict=True))
            mean += trusted
            weights = weights + trusted / np.maximum(total, _TRACE)
            lit &= total > 0
        mean *= lit / weights

    over_image(work, result, threads)
    return result


def _trust(name: str) -> int:
    """How much a part's light counts in that mean, where the colour's counts once.

    Each light pass has one kind of noise, and what the camera sees of a light has hardly any.
    """
    return 32 if names.is_light_source(name) else 2 if names.is_light(name) else 1


def _fitted(
    clean: Mapping[str, Image],
    color: str,
    members: Sequence[str],
    room: Mapping[str, Mask],
    threads: int,
) -> dict[str, Image]:
    """The parts, changed as little as it takes to make them add up to the colour."""
    result = {name: np.empty_like(clean[name], order="C") for name in members}

    def work(rows: slice) -> None:
        whole = clean[color][rows, :, :3]
        values = np.stack(_confined(clean, members, room, rows))
        # Bright parts have the larger errors, so they take more than their share of the change.
        shares = _shares(values)
        change = _shares(shares * np.sqrt(shares)) * (whole - values.sum(axis=0))
        values = np.maximum(values + change, 1e-3 * values)
        for name, share in zip(members, _shares(values), strict=True):
            result[name][rows] = share * whole

    over_image(work, clean[color], threads)
    return result


def _shares(values: Image) -> Image:
    shares: Image = values / np.maximum(values.sum(axis=0), np.finfo(np.float32).tiny)
    return shares


def divided(product: Image, color: Image) -> Image:
    """The light that gives the product. As in Cycles, a black channel takes the others' mean."""
    there = color > 0
    light = product / np.where(there, color, np.float32(np.inf))
    channels = np.maximum(_channel_sum(there.astype(np.float32)), 1)
    return np.where(there, light, _channel_sum(light) / channels)


def _channel_sum(image: Image) -> Image:
    # NumPy's own sum is slow along so short an axis.
    return reduce(np.add, (image[..., index, None] for index in range(image.shape[2])))


def _shaped_like(original: Image, image: Image) -> Image:
    extra = original[..., image.shape[2] :]
    return np.concatenate([image, extra], axis=2) if extra.size else image
