"""Taking a frame apart into pictures for the network, and finding those that add up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..backends.protocol import Image, Memory
from ..filter.arrays import as_array, check_same_size
from ..filter.guided import Picture
from ..filter.recipes import Kind
from ..filter.regions import Mask, spread
from ..filter.repair import repaired, upload_repaired
from ..monitor import Monitor
from . import names
from .frame import Frame, LazyPasses

# Two values that differ by this share of their sum are equal, but for a file's compression.
_TOLERANCE = 0.01
# Passes add up if their mismatch beyond that is less than this on average.
_MISMATCH = 2e-4
# Cycles finds one light pass by subtraction, which leaves it up to this share of the picture.
_RESIDUE = 1e-6
# How far from a sample of the remaining light it may end up.
_REST_REACH = 8

Place = Callable[[int], Memory]
"""Says where to keep passes of so many bytes."""
Formula = Callable[[Mapping[str, Image]], Image]
"""Makes a picture from the light of each pass, whether that is in pixels or in subpixels."""


@dataclass(eq=False)
class Parts:
    """A frame's noisy pictures by name, the colour first. Empty ones are left out."""

    passes: dict[str, Image] = field(default_factory=dict)
    """The passes that were read, as they came but for bad pixels."""
    pictures: dict[str, Picture] = field(default_factory=dict)
    colors: dict[str, str] = field(default_factory=dict)
    """For a picture that is a light pass times its Color pass, the name of the latter."""
    sums: list[list[str]] = field(default_factory=list)
    """Each set of pictures that adds up to the colour."""
    rests: dict[str, Mask] = field(default_factory=dict)
    """The pictures that are no pass and only complete a sum, and where they hold light."""
    skies: dict[str, str] = field(default_factory=dict)
    """For a light group without the sky behind transparent film, the picture of that sky."""


class _Light(dict[str, Image]):
    """What each pass adds to the picture, and how to make the same of the frame's subpixels."""

    def __init__(self, frame: Frame, parts: Parts, monitor: Monitor) -> None:
        super().__init__({name: image[..., :3] for name, image in parts.passes.items()})
        self._has_subpixels = frame.subpixels is not None
        self._read = partial(_read_subpixels, frame, monitor)
        self._makers: dict[str, Callable[[], Image]] = {
            name: partial(self._read, name, 3) for name in self
        }
        for name, tint in parts.colors.items():
            self.define(name, partial(_product, name, tint))

    def define(self, name: str, formula: Formula) -> None:
        self[name] = formula(self)
        self._makers[name] = partial(formula, LazyPasses(dict(self._makers)))

    def picture(self, name: str, kind: Kind = Kind.COLOR) -> Picture:
        fine = self._makers[name] if self._has_subpixels else None
        return Picture(name, self[name], kind, subpixels=fine)

    def with_alpha(self, name: str, pixels: Image) -> Picture:
        fine = partial(self._read, name, 4) if self._has_subpixels else None
        return Picture(name, pixels, subpixels=fine)


def take_apart(frame: Frame, selected: Sequence[str], place: Place, monitor: Monitor) -> Parts:
    color = selected[0]
    groups, lights = names.groups(frame), names.light_passes(frame)
    groups = groups if set(groups) & set(selected) else []
    lights = lights if set(lights) & set(selected) else {}
    parts = Parts(colors={name: tint for name, tint in lights.items() if tint})
    needed = dict.fromkeys([*selected, *groups, *lights, *parts.colors.values()])
    parts.passes, bad = _read(frame, list(needed), place, monitor)
    light = _Light(frame, parts, monitor)

    parts.pictures[color] = light.with_alpha(color, parts.passes[color])
    residue = _RESIDUE * np.abs(light[color]).max(axis=2, keepdims=True)
    for name in selected[1:]:
        if (np.abs(light[name]) <= (residue if name in lights else 0)).all():
            continue
        if _is_signed(light[name]):
            monitor.warn(f"{name} was left as it is: the network would lose its negative values.")
        else:
            is_part = name in groups or (name in lights and not names.is_sky(name))
            kind = Kind.PART if is_part else _kind(name)
            parts.pictures[name] = light.picture(name, kind)

    def mismatch(members: Sequence[str]) -> Image:
        return _mismatch(light[color], [light[name] for name in members], bad)

    def add_sum(title: str, members: Sequence[str]) -> None:
        chosen = [name for name in members if name in parts.pictures]
        if not chosen or any(light[name].shape != light[color].shape for name in chosen):
            return
        if (beyond := (mismatch(chosen) > 0).any(axis=2, keepdims=True)).any():
            reach = parts.rests[title] = spread(beyond, _REST_REACH)
            light.define(title, partial(_rest, color, tuple(chosen), reach & ~bad))
            parts.pictures[title] = light.picture(title, Kind.PART)
            chosen.append(title)
        parts.sums.append(chosen)

    if groups and _exceed(light[color], [light[name] for name in groups], bad):
        _part_from_sky(parts, light, groups, bad)
    if groups and not _exceed(light[color], [light[name] for name in groups], bad):
        add_sum("(light in no group)", groups)
    elif groups:
        monitor.warn(_one_by_one(f"The light groups add up to more than {color}"))
    if lights:
        # On transparent film the Environment pass shows a sky that the picture leaves out.
        for members in (list(lights), [name for name in lights if not names.is_sky(name)]):
            if np.abs(mismatch(members)).mean() < _MISMATCH:
                add_sum("(other light passes)", members)
                break
        else:
            monitor.warn(_one_by_one(f"The light passes do not add up to {color}"))
    if parts.sums:
        parts.pictures[color] = replace(parts.pictures[color], mirrored=True)
    return parts


def _part_from_sky(parts: Parts, light: _Light, groups: Sequence[str], bad: Mask) -> None:
    """Take the sky that transparent film hides out of the world's group, if the groups then fit."""
    color = next(iter(parts.pictures))
    clear = (parts.passes[color][..., 3:] < 1).any(axis=2, keepdims=True)
    title = next(filter(names.is_sky, parts.pictures), "(sky)")

    def sky(light: Mapping[str, Image]) -> Image:
        if names.is_sky(title):
            return _masked(light[title], clear)
        return _masked(np.maximum(sum(light[name] for name in groups) - light[color], 0), clear)

    def in_front(light: Mapping[str, Image]) -> Image:
        rest: Image = np.maximum(light[world] - sky(light), 0) * (light[color] > 0)
        return rest

    hidden = sky(light)
    world = max(groups, key=lambda name: float(np.minimum(light[name], hidden).sum()))
    others = [light[name] for name in groups if name != world]
    if _exceed(light[color], [in_front(light), *others], bad):
        return
    if world in parts.pictures and title not in parts.pictures:
        light.define(title, sky)
        parts.pictures[title], parts.rests[title] = light.picture(title), spread(clear, 2)
    light.define(world, in_front)
    if world in parts.pictures:
        parts.pictures[world] = light.picture(world, Kind.PART)
        parts.skies[world] = title


def _product(name: str, tint: str, light: Mapping[str, Image]) -> Image:
    return light[name] * light[tint]


def _rest(color: str, members: Sequence[str], mask: Mask, light: Mapping[str, Image]) -> Image:
    return _masked(np.maximum(light[color] - sum(light[name] for name in members), 0), mask)


def _masked(image: Image, mask: Mask) -> Image:
    """The mask is of pixels, and the image may be of subpixels."""
    count = len(image) // len(mask)
    return image * (mask.repeat(count, 0).repeat(count, 1) if count > 1 else mask)


def _read(
    frame: Frame, needed: Sequence[str], place: Place, monitor: Monitor
) -> tuple[dict[str, Image], Mask]:
    """The passes with their bad pixels filled, and where any of them had one."""
    arrays = {
        f"pass {name}": as_array(
            f"pass {name}", frame.passes[names.noisy_source(frame, name)], (1, 3, 4)
        )
        for name in needed
    }
    check_same_size(arrays)
    memory = place(sum(4 * array.size for array in arrays.values()))
    images, bad = upload_repaired(memory, arrays, monitor)
    if bad is None:
        bad = np.zeros_like(images[0][..., :1], bool)
    return dict(zip(needed, images, strict=True)), bad


def _read_subpixels(frame: Frame, monitor: Monitor, name: str, channels: int) -> Image:
    array = frame.traced[names.noisy_source(frame, name)]
    return repaired(np.atleast_3d(array), f"pass {name}", monitor)[..., :channels]


def _is_signed(image: Image) -> bool:
    """A lamp may have a negative power. What a change of colour space leaves does not count."""
    return bool(image.min() < 0 and -np.minimum(image, 0).sum() > _TOLERANCE * np.abs(image).sum())


def _kind(name: str) -> Kind:
    if names.is_color(name):
        return Kind.COVERAGE
    return Kind.SHADE if names.is_shade(name) else Kind.COLOR


def _mismatch(whole: Image, parts: Sequence[Image], bad: Mask) -> Image:
    """The share of each value that the parts lack (above 0) or add, beyond the tolerance."""
    # The network takes negative values for black.
    whole = np.maximum(whole, 0)
    total = sum((np.maximum(part, 0) for part in parts), np.zeros_like(whole))
    share: Image = (whole - total) / (whole + total + 1e-3 * whole.mean() + 1e-12)
    return (share - share.clip(-_TOLERANCE, _TOLERANCE)) * ~bad


def _exceed(whole: Image, parts: Sequence[Image], bad: Mask) -> bool:
    return bool(-np.minimum(_mismatch(whole, parts, bad), 0).mean() >= _MISMATCH)


def _one_by_one(reason: str) -> str:
    return f"{reason}, so they were denoised one by one and not made to add up."
