"""Taking a frame apart into pictures for the network, and finding those that add up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..backends.protocol import Image, Memory
from ..filter.arrays import as_array, check_same_size
from ..filter.guided import Picture
from ..filter.recipes import Kind
from ..filter.regions import Mask, spread
from ..filter.repair import upload_repaired
from ..monitor import Monitor
from . import names
from .frame import Frame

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


def take_apart(frame: Frame, selected: Sequence[str], place: Place, monitor: Monitor) -> Parts:
    color = selected[0]
    groups, lights = names.groups(frame), names.light_passes(frame)
    groups = groups if set(groups) & set(selected) else []
    lights = lights if set(lights) & set(selected) else {}
    parts = Parts(colors={name: tint for name, tint in lights.items() if tint})
    needed = dict.fromkeys([*selected, *groups, *lights, *parts.colors.values()])
    parts.passes, bad = _read(frame, list(needed), place, monitor)
    light = {name: image[..., :3] for name, image in parts.passes.items()}
    light |= {name: light[name] * light[tint] for name, tint in parts.colors.items()}

    parts.pictures[color] = Picture(color, parts.passes[color])
    residue = _RESIDUE * np.abs(light[color]).max(axis=2, keepdims=True)
    for name in selected[1:]:
        if (np.abs(light[name]) <= (residue if name in lights else 0)).all():
            continue
        if _is_signed(light[name]):
            monitor.warn(f"{name} was left as it is: the network would lose its negative values.")
        else:
            is_part = name in groups or (name in lights and not names.is_sky(name))
            kind = Kind.PART if is_part else _kind(name)
            parts.pictures[name] = Picture(name, light[name], kind)

    def mismatch(members: Sequence[str]) -> Image:
        return _mismatch(light[color], [light[name] for name in members], bad)

    def add_sum(title: str, members: Sequence[str]) -> None:
        chosen = [name for name in members if name in parts.pictures]
        if not chosen or any(light[name].shape != light[color].shape for name in chosen):
            return
        if (beyond := (mismatch(chosen) > 0).any(axis=2, keepdims=True)).any():
            reach = parts.rests[title] = spread(beyond, _REST_REACH)
            rest = np.maximum(light[color] - sum(light[name] for name in chosen), 0)
            parts.pictures[title] = Picture(title, rest * (reach & ~bad), Kind.PART)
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


def _part_from_sky(parts: Parts, light: dict[str, Image], groups: Sequence[str], bad: Mask) -> None:
    """Take the sky that transparent film hides out of the world's group, if the groups then fit."""
    color = next(iter(parts.pictures))
    clear = (parts.passes[color][..., 3:] < 1).any(axis=2, keepdims=True)
    excess = np.maximum(sum(light[name] for name in groups) - light[color], 0)
    title = next(filter(names.is_sky, parts.pictures), "(sky)")
    sky = light.get(title, excess) * clear
    world = max(groups, key=lambda name: float(np.minimum(light[name], sky).sum()))
    in_front = np.maximum(light[world] - sky, 0) * (light[color] > 0)
    if _exceed(light[color], [in_front, *(light[name] for name in groups if name != world)], bad):
        return
    light[world] = in_front
    if world in parts.pictures:
        parts.pictures[world] = replace(parts.pictures[world], pixels=in_front)
        parts.skies[world] = title
        if title not in parts.pictures:
            parts.pictures[title], parts.rests[title] = Picture(title, sky), spread(clear, 2)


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
