"""Putting a frame's denoised pictures together again, as passes that still add up."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from ..filter.alpha import settled
from ..filter.bands import over_image
from ..filter.finish import channel_sum, divided, grain_factor, mixed, plus_light, times_light
from ..filter.halves import as_floats, store
from ..filter.pictures import Cleaned
from ..filter.regions import Mask, blur, spread
from ..filter.repair import HALF_MAX
from ..filter.runner import Runner
from . import names
from .parts import Parts, Sum

# A denoised Color below this is black: it is a third of a level of 255 on a display, and dividing
# by less would only magnify errors.
_DARKEST = 1e-4
# The most that a light pass may hold, so that it fits a file of half floats.
_BRIGHTEST = 60_000
# Lets parts that all came out black share what light the colour has there.
_TRACE = np.float32(1e-20)
# `python -m benchmarks.gallery.sweep` shows what other values of the next three would give.
# A sum that differs from the colour by this share counts half as much.
_AGREEMENT = 0.04
# In pixels: how far the edge of an emitter spoils the parts.
_EDGE_REACH = 4
# What the camera sees of a light has hardly any noise, so it takes this much less of a change.
_SOURCE_DOUBT = 0.6


def recombine(runner: Runner, parts: Parts, cleaned: Mapping[str, Cleaned]) -> dict[str, Image]:
    """The passes to replace. It uses up the denoised pictures."""
    color, found, options = parts.color, parts.by_name, parts.guidance.options
    noisy, clean = parts.passes[color], {name: each.clean for name, each in cleaned.items()}
    color_passes = {name: part.color_pass for name, part in found.items() if part.color_pass}
    clean |= _color_passes(parts, clean, color_passes.values())
    room = {name: clean[each] > 0 for name, each in color_passes.items()}
    room |= {name: part.reach for name, part in found.items() if part.reach is not None}

    if (plate := parts.backplate) and plate.catcher in clean:
        clean[color][..., :3] = plate.over(clean[color][..., :3], clean[plate.catcher])
    if parts.sums:
        clean[color][..., :3] = _consensus(clean, color, parts.sums, room, parts.threads)
    if found[color].picture.has_noisy_alpha:
        clean[color] = settled(noisy, clean[color])
    if options.grain and found[color].picture.kind.is_light:
        factor = grain_factor(cleaned[color].noisy.pixels, clean[color], options.grain)
        lit = (name for name, part in found.items() if part.picture.kind.is_light)
        clean |= {name: times_light(clean[name], factor) for name in lit}
    for each in parts.sums:
        _fit(clean, color, each.members, room, parts.threads)

    asides = _asides(parts.sums, cleaned)

    def finished(name: str, image: Image) -> Image:
        image = mixed(cleaned[name].noisy.pixels, image, options.strength)
        return plus_light(image, asides[name]) if name in asides else image

    result = {n: finished(n, clean[n]) for n, part in found.items() if part.reach is None}
    for name, part in found.items():
        if sky := part.sky:
            result[name] = result[name] + finished(sky, clean[sky] * room.get(sky, True))
    for each in parts.subtotals:
        result[each.whole] = reduce(np.add, (result[name] for name in each.members))
    for name, other in color_passes.items():
        if other in result:
            result[other] = np.maximum(result[other], room[name] * result[name] / _BRIGHTEST)
    for name, other in color_passes.items():
        result[name] = divided(result[name], result.get(other, clean[other]))
    if found[color].picture.is_straight:
        result[color] = times_light(result[color], result[color][..., 3:])
    if parts.has_overflow:  # What half floats have clipped has no noise, and has to stay even.
        result[color] = np.where(_clipped(cleaned[color].noisy.pixels), noisy, result[color])

    def delivered(name: str) -> Image:
        image = _shaped_like(parts.passes[name], result[name])
        is_away = on_device(image) and not parts.stays_on_device
        return runner.backend.download(image) if is_away else image

    return {name: delivered(name) for name in result}


def _clipped(image: Image) -> Mask:
    """The largest half float, in patches of three pixels or more. Fewer are noise or spikes."""
    full = image == HALF_MAX
    # Beyond the edge, `blur` would count a lone pixel again.
    around = blur(np.pad(full.astype(np.float32), ((1, 1), (1, 1), (0, 0))), 1)[1:-1, 1:-1]
    patches: Mask = full & spread(full & (around > 2.5 / 9), 1)
    return patches


def _color_passes(
    parts: Parts, clean: Mapping[str, Image], used: Iterable[str]
) -> dict[str, Image]:
    """What the light passes are to be divided by."""
    colors = {name: as_floats(parts.passes[name][..., :3]) for name in used}
    denoised = [name for name in colors if name in clean]
    colors |= {name: _clean_color(colors[name], clean[name]) for name in denoised}
    if denoised:
        # Denoising carries light a little beyond an outline, where some pass has to hold it.
        empty = ~reduce(np.logical_or, (each > 0 for each in colors.values()))
        for name in denoised:
            colors[name] += (spread(colors[name] > 0, 2) & empty) * np.float32(_DARKEST)
    return colors


def _asides(sums: Sequence[Sum], cleaned: Mapping[str, Cleaned]) -> dict[str, Image]:
    """What was set aside, made to add up as well."""
    asides = {name: each.aside for name, each in cleaned.items() if each.aside is not None}
    for each in sums:
        own = {name: asides[name] for name in each.members if name in asides}
        if own:
            lacking = asides.get(each.whole, 0) - sum(own.values())
            shares = _shares(np.abs(np.stack(list(own.values()))) + _TRACE)
            asides |= {
                name: own[name] + share * lacking for name, share in zip(own, shares, strict=True)
            }
    return asides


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
        np.multiply(
            as_floats(clean[name][rows]) + _TRACE,
            room[name][rows] if name in room else True,
        )
        for name in members
    ]


def _consensus(
    clean: Mapping[str, Image],
    color: str,
    sums: Sequence[Sum],
    room: Mapping[str, Mask],
    threads: int,
) -> Image:
    """A mean of the denoised colour and of each sum: they show one thing and err differently.

    Where they disagree, and around emitters, the colour is the better one.
    """
    own = clean[color][..., :3]
    brightness = channel_sum(own)
    emission = next((name for name in clean if names.meaning(name) == "emission"), None)
    emitted = channel_sum(clean[emission]) if emission else 0 * brightness
    is_safe = ~spread(2 * emitted > brightness, _EDGE_REACH)
    mean, weights, lit = own.copy(), np.ones_like(brightness), np.ones_like(own, bool)
    for each in sums:
        total = _total(clean, each.members, room, threads)
        gap = (channel_sum(total) - brightness) / (blur(brightness, 1) + _TRACE) / _AGREEMENT
        weight = is_safe / (1 + blur(np.square(gap.clip(-1e3, 1e3)), 2))
        mean += weight * total
        weights += weight
        lit &= total > 0
    return mean * lit / weights


def _total(
    clean: Mapping[str, Image], members: Sequence[str], room: Mapping[str, Mask], threads: int
) -> Image:
    total = np.empty_like(clean[members[0]], np.float32)

    def work(rows: slice) -> None:
        total[rows] = sum(_confined(clean, members, room, rows))

    over_image(work, total, threads, len(members))
    return total


def _fit(
    clean: Mapping[str, Image],
    color: str,
    members: Sequence[str],
    room: Mapping[str, Mask],
    threads: int,
) -> None:
    """Change the parts as little as it takes to make them add up to the colour."""
    sources = [index for index, name in enumerate(members) if names.is_light_source(name)]

    def work(rows: slice) -> None:
        whole = clean[color][rows, :, :3]
        values = np.stack(_confined(clean, members, room, rows))
        # Bright parts have the larger errors, so they take more than their share of the change.
        shares = _shares(values)
        doubt = shares * np.sqrt(shares)
        for index in sources:
            doubt[index] *= _SOURCE_DOUBT
        change = _shares(doubt) * (whole - values.sum(axis=0))
        values = np.maximum(values + change, 1e-3 * values)
        for name, share in zip(members, _shares(values), strict=True):
            store(clean[name][rows], share * whole)

    over_image(work, clean[color], threads, len(members))


def _shares(values: Image) -> Image:
    shares: Image = values / np.maximum(values.sum(axis=0), np.finfo(np.float32).tiny)
    return shares


def _shaped_like(original: Image, image: Image) -> Image:
    if isinstance(image, np.ndarray) and np.may_share_memory(image, original):
        return original  # It was denoised where it lies.
    extra = original[..., image.shape[2] :]
    return np.concatenate([image, extra], axis=2) if extra.size else image
