"""Taking a frame apart into pictures for the network, and finding those that add up."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..backends.host import HOST, HostMemory
from ..backends.protocol import Image, Memory
from ..filter.alpha import unpremultiplied
from ..filter.arrays import as_array, check_same_size
from ..filter.bands import halves_as_floats, over_image
from ..filter.diagnosis import has_negative_light
from ..filter.guided import Picture
from ..filter.recipes import Kind
from ..filter.regions import Mask, spread
from ..filter.repair import upload_repaired
from ..monitor import Monitor
from ..options import Options
from . import names
from .backplate import Backplate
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


@dataclass(frozen=True, eq=False)
class Part:
    """A picture for the network, and how it becomes a pass again."""

    picture: Picture
    tint: str | None = None
    """If it is a light pass times its Color pass, the name of the latter."""
    reach: Mask | None = None
    """Only for one that is no pass and just completes a sum: where it holds light."""
    sky: str | None = None
    """For a light group without the sky behind transparent film, the part that is that sky."""
    aside: Image | None = None
    """Light that the network has not seen, to be added at the very end."""


@dataclass(frozen=True)
class Sum:
    """Parts that add up to another."""

    whole: str
    members: tuple[str, ...]


@dataclass(eq=False)
class Parts:
    """A frame, taken apart."""

    color: str
    passes: dict[str, Image]
    """The passes that were read, as they came but for bad pixels."""
    by_name: dict[str, Part] = field(default_factory=dict)
    """The colour first. Empty ones are left out."""
    sums: list[Sum] = field(default_factory=list)
    """Their members are made to fit the colour."""
    subtotals: list[Sum] = field(default_factory=list)
    """Their wholes are made of their members."""
    backplate: Backplate | None = None

    def change(self, name: str, **changes: Any) -> None:
        self.by_name[name] = replace(self.by_name[name], **changes)


class _Light(Mapping[str, Image]):
    """What each pass adds to the picture, and how to make the same of the frame's subpixels."""

    def __init__(
        self, frame: Frame, parts: Parts, tints: Mapping[str, str], monitor: Monitor
    ) -> None:
        self._images = {name: image[..., :3] for name, image in parts.passes.items()}
        self._has_subpixels = frame.subpixels is not None
        self._read = partial(_read_subpixels, frame, monitor)
        self._makers: dict[str, Callable[[], Image]] = {
            name: partial(self._read, name, 3) for name in self
        }
        for name, tint in tints.items():
            self.define(name, partial(_product, name, tint))

    def __getitem__(self, name: str) -> Image:
        return self._images[name].astype(np.float32, copy=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._images)

    def __len__(self) -> int:
        return len(self._images)

    def stored(self, names: Iterable[str]) -> list[Image]:
        """Without a copy, and so perhaps in half floats."""
        return [self._images[name] for name in names]

    def define(self, name: str, formula: Formula) -> None:
        self._images[name] = formula(self)
        self._makers[name] = partial(formula, LazyPasses(dict(self._makers)))

    def picture(self, name: str, kind: Kind = Kind.COLOR) -> Picture:
        fine = self._makers[name] if self._has_subpixels else None
        return Picture(name, self._images[name], kind, subpixels=fine)

    def with_alpha(self, name: str, pixels: Image) -> Picture:
        fine = partial(self._read, name, 4) if self._has_subpixels else None
        return Picture(name, pixels, subpixels=fine)


def take_apart(
    frame: Frame, options: Options, place: Place, threads: int, monitor: Monitor
) -> Parts:
    color, *others = selected = names.select(frame, options.passes)
    groups, lights = names.groups(frame), names.light_passes(frame)
    groups = groups if set(groups) & set(selected) else []
    lights = lights if set(lights) & set(selected) else {}
    tints = {name: tint for name, tint in lights.items() if tint}
    needed = dict.fromkeys([*selected, *groups, *lights, *tints.values()])
    passes, bad = _read(frame, list(needed), place, threads, monitor)
    parts = Parts(color, passes)
    light, found = _Light(frame, parts, tints, monitor), parts.by_name

    found[color] = Part(light.with_alpha(color, passes[color]))
    if frame.straight_alpha and not others and passes[color].shape[2] == 4:
        straight = found[color].picture.derived(
            unpremultiplied, frame.pixel_filter, is_straight=True
        )
        parts.change(color, picture=straight)
    residue = _RESIDUE * np.abs(light[color]).max(axis=2, keepdims=True) if lights else None
    for name, image in zip(others, light.stored(others), strict=True):
        is_lit, is_negative = _survey(image, residue if name in lights else None, threads)
        if not is_lit:
            continue
        if options.negative == "clip" and is_negative and has_negative_light(light[name]):
            monitor.warn(
                f"{name} was left as it is, since it has negative values. "
                "Set negative to keep to denoise it."
            )
        else:
            is_part = name in groups or (name in lights and not names.is_sky(name))
            kind = Kind.PART if is_part else _kind(name)
            found[name] = Part(light.picture(name, kind), tints.get(name))

    @lru_cache(maxsize=1)
    def mismatch(*members: str, whole: str = color) -> Image:
        return _mismatch(light[whole], light.stored(members), bad, threads)

    def exceed(members: Collection[str]) -> bool:
        return _is_excess(mismatch(*members))

    def add_sum(title: str, members: Collection[str]) -> None:
        chosen = [name for name in members if name in found]
        if not chosen or any(
            found[name].picture.pixels.shape != light[color].shape for name in chosen
        ):
            return
        beyond = (mismatch(*chosen) > 0).any(axis=2, keepdims=True)
        if beyond.any():
            reach = spread(beyond, _REST_REACH)
            light.define(title, partial(_rest, color, tuple(chosen), reach & ~bad))
            found[title] = Part(light.picture(title, Kind.PART), reach=reach)
            chosen.append(title)
        parts.sums.append(Sum(color, tuple(chosen)))

    if groups and exceed(groups):
        _part_from_sky(parts, light, groups, bad, threads)
        mismatch.cache_clear()
    if groups and not exceed(groups):
        add_sum("(light in no group)", groups)
    elif groups:
        monitor.warn(_one_by_one(f"The light groups add up to more than {color}"))
    if lights:
        # On transparent film the Environment pass shows a sky that the picture leaves out.
        for members in (list(lights), [name for name in lights if not names.is_sky(name)]):
            # Of Arnold's, people render just those that they need.
            may_lack = any(map(names.is_lobe, members)) and not exceed(members)
            if may_lack or np.abs(mismatch(*members)).mean() < _MISMATCH:
                add_sum("(other light passes)", members)
                break
        else:
            monitor.warn(_one_by_one(f"The light passes do not add up to {color}"))
    for whole, steps in names.split_lobes(frame).items():
        members = [name for name in steps if name in found]
        if (
            whole in found
            and members
            and np.abs(mismatch(*members, whole=whole)).mean() < _MISMATCH
        ):
            del found[whole]
            parts.subtotals.append(Sum(whole, tuple(members)))
    for name in (name for each in parts.sums for name in each.members):
        parts.change(name, picture=replace(found[name].picture, mirrored=True))
    return parts


def _part_from_sky(
    parts: Parts, light: _Light, groups: Sequence[str], bad: Mask, threads: int
) -> None:
    """Take the sky that transparent film hides out of the world's group, if the groups then fit."""
    color, found = parts.color, parts.by_name
    clear = (parts.passes[color][..., 3:] < 1).any(axis=2, keepdims=True)
    environment = next(filter(names.is_sky, found), None)

    def sky(light: Mapping[str, Image]) -> Image:
        if environment:
            return _masked(light[environment], clear)
        return _masked(np.maximum(sum(light[name] for name in groups) - light[color], 0), clear)

    def in_front(light: Mapping[str, Image]) -> Image:
        rest: Image = np.maximum(light[world] - sky(light), 0) * (light[color] > 0)
        return rest

    hidden, title = sky(light), environment or "(sky)"
    world = max(groups, key=lambda name: float(np.minimum(light[name], hidden).sum()))
    others = light.stored(name for name in groups if name != world)
    if _is_excess(_mismatch(light[color], [in_front(light), *others], bad, threads)):
        return
    if world in found and not environment:
        light.define(title, sky)
        found[title] = Part(light.picture(title), reach=spread(clear, 2))
    light.define(world, in_front)
    if world in found:
        found[world] = Part(light.picture(world, Kind.PART), sky=title)


def _product(name: str, tint: str, light: Mapping[str, Image]) -> Image:
    return light[name] * light[tint]


def _rest(color: str, members: Sequence[str], mask: Mask, light: Mapping[str, Image]) -> Image:
    return _masked(np.maximum(light[color] - sum(light[name] for name in members), 0), mask)


def _masked(image: Image, mask: Mask) -> Image:
    """The mask is of pixels, and the image may be of subpixels."""
    count = len(image) // len(mask)
    return image * (mask.repeat(count, 0).repeat(count, 1) if count > 1 else mask)


def _read(
    frame: Frame, needed: Sequence[str], place: Place, threads: int, monitor: Monitor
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
    # A copy of each in floats would take twice the file.
    kept = {
        name: array
        for name, array in list(arrays.items())[1:]
        if frame.is_disposable
        and isinstance(memory, HostMemory)
        and array.dtype == np.float16
        and _is_finite(array, threads)
    }
    rest = {name: array for name, array in arrays.items() if name not in kept}
    if isinstance(memory, HostMemory):
        rest = {name: halves_as_floats(array, threads) for name, array in rest.items()}
    images, bad = upload_repaired(memory, rest, monitor, f"pass {frame.roles.color}", light=rest)
    if bad is None:
        bad = np.zeros_like(images[0][..., :1], bool)
    found = kept | dict(zip(rest, images, strict=True))
    return {name: found[f"pass {name}"] for name in needed}, bad


def _is_finite(image: Image, threads: int) -> bool:
    return all(over_image(lambda rows: np.isfinite(image[rows]).all(), image, threads))


def _survey(image: Image, residue: Image | None, threads: int) -> tuple[bool, bool]:
    """Whether it holds more than the residue, and whether it has a negative value."""

    def work(rows: slice) -> tuple[bool, bool]:
        band = image[rows].astype(np.float32, copy=False)
        least = 0 if residue is None else residue[rows]
        return bool((np.abs(band) > least).any()), bool(band.min() < 0)

    lit, negative = zip(*over_image(work, image, threads), strict=True)
    return any(lit), any(negative)


def _read_subpixels(frame: Frame, monitor: Monitor, name: str, channels: int) -> Image:
    array = frame.traced[names.noisy_source(frame, name)]
    arrays, vital = {f"pass {name}": np.atleast_3d(array)}, f"pass {frame.roles.color}"
    (image,), _ = upload_repaired(HOST, arrays, monitor, vital, light=arrays)
    return image[..., :channels]


def _kind(name: str) -> Kind:
    if names.is_color(name):
        return Kind.COVERAGE
    return Kind.SHADE if names.is_shade(name) else Kind.COLOR


def _mismatch(whole: Image, parts: Sequence[Image], bad: Mask, threads: int) -> Image:
    """The share of each value that the parts lack (above 0) or add, beyond the tolerance."""
    # The network takes negative values for black.
    whole = np.maximum(whole, 0)
    faint = 1e-3 * whole.mean() + 1e-12
    channels = max(each.shape[2] for each in (whole, *parts))
    result = np.empty_like(whole, shape=(*whole.shape[:2], channels))

    def work(rows: slice) -> None:
        total = sum(np.maximum(part[rows].astype(np.float32), 0) for part in parts)
        share = (whole[rows] - total) / (whole[rows] + total + faint)
        result[rows] = (share - share.clip(-_TOLERANCE, _TOLERANCE)) * ~bad[rows]

    over_image(work, whole, threads, len(parts))
    return result


def _is_excess(mismatch: Image) -> bool:
    return bool(-np.minimum(mismatch, 0).mean() >= _MISMATCH)


def _one_by_one(reason: str) -> str:
    return f"{reason}, so they were denoised one by one and not made to add up."
