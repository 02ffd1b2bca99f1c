"""Putting a frame's denoised pictures together again, as passes that still add up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from ..filter.bands import over_image
from ..filter.half_floats import as_floats, store
from ..filter.light import channel_sum, divided, times_light
from ..filter.regions import Mask, blur, spread
from ..filter.runner import Runner
from . import names
from .parts import Parts, Sum

# A denoised Color below this is black: it is a third of a level of 255 on a display, and dividing
# by less would only magnify errors.
_DARKEST = 1e-4
# The most that a light pass may hold, so that it fits a file of half floats.
_BRIGHTEST = 60_000
# This is added to each part, so that parts which all came out black still share the colour's light.
TINY = np.float32(1e-20)
# `python -m benchmarks.gallery.sweep` shows what other values of the next three would give.
# A sum that differs from the colour by this share gets half the weight in their mean.
_AGREEMENT = 0.04
# In pixels: how far the edge of an emitter spoils the parts.
_EDGE_REACH = 4
# Emission and Environment have hardly any noise, so their share of an adjustment is scaled by this.
_SOURCE_VARIANCE = 0.6


class Recombination:
    """Turns a frame's denoised parts back into passes. Call its methods from first to last."""

    def __init__(self, parts: Parts, clean: Mapping[str, Image]) -> None:
        """Take over the denoised pictures in `clean`, which the other methods overwrite."""
        self._parts, found = parts, parts.by_name
        self._color_passes = {n: part.color_pass for n, part in found.items() if part.color_pass}
        self.clean = {**clean, **_color_passes(parts, clean, self._color_passes.values())}
        self._masks = {name: self.clean[each] > 0 for name, each in self._color_passes.items()}
        self._masks |= {name: part.reach for name, part in found.items() if part.reach is not None}

    def average_with_sums(self) -> None:
        parts, clean = self._parts, self.clean
        if parts.sums:
            mean = _consensus(clean, parts.color, parts.sums, self._masks, parts.threads)
            clean[parts.color][..., :3] = mean

    def fit_to_color(self) -> None:
        for each in self._parts.sums:
            _fit(self.clean, self._parts.color, each.members, self._masks, self._parts.threads)

    def passes(self, finished: Callable[[str, Image], Image]) -> dict[str, Image]:
        """Return the denoised passes, with each light pass divided by its Color again.

        `finished` is called with a part's name and denoised light, and returns its final light.
        """
        color, found, clean, masks = self._parts.color, self._parts.by_name, self.clean, self._masks
        result = {n: finished(n, clean[n]) for n, part in found.items() if part.reach is None}
        for name, part in found.items():
            if sky := part.sky:
                result[name] = result[name] + finished(sky, clean[sky] * masks.get(sky, True))
        for each in self._parts.subtotals:
            result[each.whole] = reduce(np.add, (result[name] for name in each.members))
        for name, other in self._color_passes.items():
            if other in result:
                result[other] = np.maximum(result[other], masks[name] * result[name] / _BRIGHTEST)
        for name, other in self._color_passes.items():
            result[name] = divided(result[name], result.get(other, clean[other]))
        if found[color].picture.is_straight:
            result[color] = times_light(result[color], result[color][..., 3:])
        return result


def delivered(runner: Runner, parts: Parts, name: str, image: Image) -> Image:
    """Give a denoised pass its original's channels, and download it unless wanted on the GPU."""
    image = _shaped_like(parts.passes[name], image)
    is_away = on_device(image) and not parts.stays_on_device
    return runner.backend.download(image) if is_away else image


def _color_passes(
    parts: Parts, clean: Mapping[str, Image], used: Iterable[str]
) -> dict[str, Image]:
    """Return the Color passes that the light passes are to be divided by."""
    colors = {name: as_floats(parts.passes[name][..., :3]) for name in used}
    denoised = [name for name in colors if name in clean]
    colors |= {name: _clean_color(colors[name], clean[name]) for name in denoised}
    if denoised:
        # Denoising carries light a little beyond an outline, where some pass has to hold it.
        empty = ~reduce(np.logical_or, (each > 0 for each in colors.values()))
        for name in denoised:
            colors[name] += (spread(colors[name] > 0, 2) & empty) * np.float32(_DARKEST)
    return colors


def _clean_color(noisy: Image, clean: Image) -> Image:
    """Return the denoised Color pass, black where its surfaces are absent and nowhere else."""
    seen = noisy > 0
    there = seen | (spread(seen, 3) & (clean > _DARKEST))
    # The network's output stops at 1, so keep the noisy value where a shader exceeds that.
    return np.where(noisy > 1, noisy, there * np.maximum(clean, _DARKEST))


def _confined(
    clean: Mapping[str, Image], members: Sequence[str], masks: Mapping[str, Mask], rows: slice
) -> list[Image]:
    """Return these rows of each part, above zero where it can hold light and zero elsewhere."""
    return [
        np.multiply(
            as_floats(clean[name][rows]) + TINY,
            masks[name][rows] if name in masks else True,
        )
        for name in members
    ]


def _consensus(
    clean: Mapping[str, Image],
    color: str,
    sums: Sequence[Sum],
    masks: Mapping[str, Mask],
    threads: int,
) -> Image:
    """Average the denoised colour with each sum of parts, since their errors differ.

    Where they disagree, and around emitters, the colour is more reliable and the sum counts less.
    """
    own = clean[color][..., :3]
    brightness = channel_sum(own)
    emission = next((name for name in clean if names.canonical(name) == "emission"), None)
    emitted = channel_sum(clean[emission]) if emission else 0 * brightness
    is_safe = ~spread(2 * emitted > brightness, _EDGE_REACH)
    mean, weights, lit = own.copy(), np.ones_like(brightness), np.ones_like(own, bool)
    for each in sums:
        total = _total(clean, each.members, masks, threads)
        gap = (channel_sum(total) - brightness) / (blur(brightness, 1) + TINY) / _AGREEMENT
        weight = is_safe / (1 + blur(np.square(gap.clip(-1e3, 1e3)), 2))
        mean += weight * total
        weights += weight
        lit &= total > 0
    return mean * lit / weights


def _total(
    clean: Mapping[str, Image], members: Sequence[str], masks: Mapping[str, Mask], threads: int
) -> Image:
    total = np.empty_like(clean[members[0]], np.float32)

    def work(rows: slice) -> None:
        total[rows] = sum(_confined(clean, members, masks, rows))

    over_image(work, total, threads, len(members))
    return total


def _fit(
    clean: Mapping[str, Image],
    color: str,
    members: Sequence[str],
    masks: Mapping[str, Mask],
    threads: int,
) -> None:
    """Change the parts as little as it takes to make them add up to the colour."""
    sources = [index for index, name in enumerate(members) if names.is_light_source(name)]

    def work(rows: slice) -> None:
        whole = clean[color][rows, :, :3]
        values = np.stack(_confined(clean, members, masks, rows))
        # Bright parts have the larger errors, so they take more than their share of the change.
        shares = shares_of(values)
        variance = shares * np.sqrt(shares)
        for index in sources:
            variance[index] *= _SOURCE_VARIANCE
        change = shares_of(variance) * (whole - values.sum(axis=0))
        values = np.maximum(values + change, 1e-3 * values)
        for name, share in zip(members, shares_of(values), strict=True):
            store(clean[name][rows], share * whole)

    over_image(work, clean[color], threads, len(members))


def shares_of(values: Image) -> Image:
    shares: Image = values / np.maximum(values.sum(axis=0), np.finfo(np.float32).tiny)
    return shares


def _shaped_like(original: Image, image: Image) -> Image:
    if isinstance(image, np.ndarray) and np.may_share_memory(image, original):
        return original  # The pass was denoised in place.
    extra = original[..., image.shape[2] :]
    return np.concatenate([image, extra], axis=2) if extra.size else image
