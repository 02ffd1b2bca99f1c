"""Making parts of a frame's light groups and light passes, and finding those that add up."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..backends.host import HOST
from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.bands import over_image
from ..filter.half_floats import as_floats
from ..filter.picture import Kind, Picture
from ..filter.regions import Mask, spread
from ..filter.repair import upload_repaired
from ..monitor import Monitor
from . import names, selection
from .buffers import LazyPasses, RenderBuffers
from .parts import Part, Parts, Sum

# Two values that differ by this share of their sum are equal, but for DWA compression.
_TOLERANCE = 0.01
# Passes add up if their mismatch beyond that is less than this on average.
_MISMATCH = 2e-4
# Cycles finds one light pass by subtraction, which leaves it up to this share of the picture.
_RESIDUE = 1e-6
# Rounding and lossy compression leave values below zero by less than this share of the picture.
_NEGATIVE_RESIDUE = 0.002
# In pixels: how far denoising may spread the light that the members of a sum leave over.
_REST_REACH = 8

Rows = Callable[[slice], Image]
Fit = Callable[[Mask], Mask]
Formula = Callable[[Mapping[str, Image], Fit], Image]
"""A function that makes a picture from the light of each pass, in pixels or a band of subpixels.

Its `Fit` argument brings a mask of pixels to the same size as that light.
"""


class Light(LazyPasses):
    """The light that each pass adds to the picture: in pixels, and on demand in subpixels."""

    def __init__(
        self,
        buffers: RenderBuffers,
        passes: Mapping[str, Image],
        titles: Mapping[str, str],
        monitor: Monitor,
    ) -> None:
        super().__init__({})
        self._passes, self._scale = (
            passes,
            buffers.pixel_filter.count if buffers.pixel_filter else 1,
        )
        self._read = partial(read_subpixels, buffers, titles, monitor)
        self._images: dict[str, Image] = {}
        self._subpixels: dict[str, Rows] = {}
        for name, image in passes.items():
            self._set(name, image[..., :3], partial(self._read, name, 3))

    def stored(self, names: Iterable[str]) -> list[Image]:
        """Return the light of these passes without copying it, and so perhaps in half floats."""
        return [self._images[name] for name in names]

    def define(self, name: str, formula: Formula) -> None:
        readers, scale = dict(self._subpixels), self._scale

        def subpixels(rows: slice) -> Image:
            def fit(mask: Mask) -> Mask:
                return mask.repeat(scale, 0)[rows].repeat(scale, 1)

            return formula(LazyPasses({n: partial(read, rows) for n, read in readers.items()}), fit)

        self._set(name, formula(self, _as_it_is), subpixels)

    def picture(self, name: str, kind: Kind = Kind.COLOR) -> Picture:
        fine = self._subpixels[name] if self._scale > 1 else None
        return Picture(name, self._images[name], kind, fine)

    def with_alpha(self, name: str, kind: Kind) -> Picture:
        fine = partial(self._read, name, 4) if self._scale > 1 else None
        return Picture(name, self._passes[name], kind, fine)

    def _set(self, name: str, image: Image, subpixels: Rows) -> None:
        self._images[name], self._subpixels[name] = image, subpixels
        self._makers = {**self._makers, name: partial(image.astype, np.float32, copy=False)}


def add_parts(
    parts: Parts,
    buffers: RenderBuffers,
    light: Light,
    chosen: Sequence[str],
    bad: Mask | None,
    monitor: Monitor,
) -> None:
    """Add a part for each chosen pass that is not empty, and record which parts add up.

    Light that a sum lacks becomes one more part, which completes it.
    """
    color, found, threads = parts.color, parts.by_name, parts.threads
    groups = [name for name in selection.groups(buffers) if name in light]
    lights = selection.light_passes(buffers)
    lights = lights if lights.keys() & set(chosen) else {}
    good = np.ones_like(light[color][..., :1], bool) if bad is None else ~bad
    for name, color_pass in lights.items():
        if color_pass:
            light.define(name, partial(_product, name, color_pass))

    residue = _RESIDUE * np.abs(light[color]).max(axis=2, keepdims=True) if lights else None
    for name, image in zip(chosen, light.stored(chosen), strict=True):
        is_lit, is_signed = _survey(image, residue if name in lights else None, threads)
        is_part = name in groups or (name in lights and not names.is_sky(name))
        picture = light.picture(name, Kind.PART if is_part else _kind(name))
        is_signed = is_lit and is_signed and picture.kind.is_light
        is_signed = is_signed and any(
            has_negative_light(picture.traced(rows)) for rows in parts.guidance.bands(picture)
        )
        if is_signed and parts.guidance.options.negative == "clip":
            monitor.warn(
                f"{name} was left as it is, since it has negative values. "
                "Set negative to keep to denoise it."
            )
        elif is_lit:
            found[name] = Part(replace(picture, is_signed=is_signed), lights.get(name))

    @lru_cache(maxsize=1)
    def mismatch(*members: str, whole: str = color) -> Image:
        return _mismatch(light[whole], light.stored(members), good, threads)

    def exceed(members: Collection[str]) -> bool:
        return _is_excess(mismatch(*members))

    def add_sum(title: str, members: Collection[str]) -> None:
        own = [name for name in members if name in found]
        if not own or any(found[name].picture.pixels.shape != light[color].shape for name in own):
            return
        beyond = (mismatch(*own) > 0).any(axis=2, keepdims=True)
        if beyond.any():
            reach = spread(beyond, _REST_REACH)
            light.define(title, partial(_rest, color, tuple(own), reach & good))
            found[title] = Part(light.picture(title, Kind.PART), reach=reach)
            own.append(title)
        parts.sums.append(Sum(color, tuple(own)))
        for name in own:
            parts.change(name, mirrored=True)

    if groups and exceed(groups):
        _separate_from_sky(parts, light, groups, good, threads)
        mismatch.cache_clear()
    if groups and not exceed(groups):
        add_sum("(light in no group)", groups)
    elif groups:
        monitor.warn(_one_by_one(f"The light groups add up to more than {color}"))
    # On transparent film the Environment pass shows a sky that the picture leaves out.
    in_front = [name for name in lights if not names.is_sky(name)]
    for members in filter(None, (list(lights), in_front)):
        # Arnold's lobes may add up to less than the picture, as people render only those they need.
        may_lack = any(map(names.is_lobe, members)) and not exceed(members)
        if may_lack or np.abs(mismatch(*members)).mean() < _MISMATCH:
            add_sum("(other light passes)", members)
            break
    else:
        # Too little light just means that some passes were not rendered.
        if in_front and exceed(in_front):
            monitor.warn(_one_by_one(f"The light passes do not add up to {color}"))
    for whole, steps in selection.split_lobes(buffers).items():
        members = [name for name in steps if name in found]
        if (
            whole in found
            and members
            and np.abs(mismatch(*members, whole=whole)).mean() < _MISMATCH
        ):
            del found[whole]
            parts.subtotals.append(Sum(whole, tuple(members)))


def _separate_from_sky(
    parts: Parts, light: Light, groups: Sequence[str], good: Mask, threads: int
) -> None:
    """Take the sky that transparent film hides out of the world's group, if the groups then fit."""
    color, found = parts.color, parts.by_name
    clear = (parts.passes[color][..., 3:] < 1).any(axis=2, keepdims=True)
    environment = next(filter(names.is_sky, found), None)

    def sky(light: Mapping[str, Image], fit: Fit = _as_it_is) -> Image:
        if environment:
            return light[environment] * fit(clear)
        return np.maximum(sum(light[name] for name in groups) - light[color], 0) * fit(clear)

    def in_front(light: Mapping[str, Image], fit: Fit = _as_it_is) -> Image:
        rest: Image = np.maximum(light[world] - sky(light, fit), 0) * (light[color] > 0)
        return rest

    hidden, title = sky(light), environment or "(sky)"
    world = max(groups, key=lambda name: float(np.minimum(light[name], hidden).sum()))
    others = light.stored(name for name in groups if name != world)
    if _is_excess(_mismatch(light[color], [in_front(light), *others], good, threads)):
        return
    if world in found and not environment:
        light.define(title, sky)
        found[title] = Part(light.picture(title), reach=spread(clear, 2))
    light.define(world, in_front)
    if world in found:
        found[world] = Part(light.picture(world, Kind.PART), sky=title)


def _product(name: str, color_pass: str, light: Mapping[str, Image], fit: Fit) -> Image:
    return light[name] * light[color_pass]


def _rest(
    color: str, members: Sequence[str], mask: Mask, light: Mapping[str, Image], fit: Fit
) -> Image:
    return np.maximum(light[color] - sum(light[name] for name in members), 0) * fit(mask)


def _as_it_is(mask: Mask) -> Mask:
    return mask


@np.errstate(all="ignore")
def has_negative_light(image: Array) -> bool:
    # Test alpha too at first, since a whole array is read much faster than three of its channels.
    if image.min() >= 0:
        return False
    light = image[..., :3].astype(np.float32)
    floor = -_NEGATIVE_RESIDUE * (np.abs(light).mean() + light.max(2, keepdims=True))
    return bool((light < floor).any())


def read_subpixels(
    buffers: RenderBuffers,
    titles: Mapping[str, str],
    monitor: Monitor,
    name: str,
    channels: int,
    rows: slice,
) -> Image:
    image = HOST.upload(np.atleast_3d(buffers.traced(name, rows)))
    if (key := (name, rows.start, rows.stop)) in buffers.finite:
        return image[..., :channels]
    is_light = buffers.kind.is_light and name not in (buffers.roles.albedo, buffers.roles.normal)
    arrays = {titles[name]: image}
    vital = titles[name] if is_light and name == buffers.roles.color else None
    (image,), bad = upload_repaired(HOST, arrays, monitor, vital, arrays if is_light else ())
    if bad is None:
        buffers.finite.add(key)
    return image[..., :channels]


def _survey(image: Image, residue: Image | None, threads: int) -> tuple[bool, bool]:
    """Return whether the image has any value beyond `residue`, and whether any is negative."""

    def work(rows: slice) -> tuple[bool, bool]:
        band = as_floats(image[rows])
        least = 0 if residue is None else residue[rows]
        return bool((np.abs(band) > least).any()), bool(band.min() < 0)

    lit, negative = zip(*over_image(work, image, threads), strict=True)
    return any(lit), any(negative)


def _kind(name: str) -> Kind:
    if names.is_color_pass(name):
        return Kind.COVERAGE
    return Kind.SHADE if names.is_shade(name) else Kind.COLOR


def _mismatch(whole: Image, parts: Sequence[Image], good: Mask, threads: int) -> Image:
    """Return how far the parts' sum is from the whole, as a share and beyond the tolerance.

    It is positive where the parts have too little light, and negative where they have too much.
    """
    # The network takes negative values for black.
    whole = np.maximum(whole, 0)
    faint = 1e-3 * whole.mean() + 1e-12
    channels = max(each.shape[2] for each in (whole, *parts))
    result = np.empty_like(whole, shape=(*whole.shape[:2], channels))

    def work(rows: slice) -> None:
        total = sum(np.maximum(as_floats(part[rows]), 0) for part in parts)
        share = (whole[rows] - total) / (whole[rows] + total + faint)
        result[rows] = (share - share.clip(-_TOLERANCE, _TOLERANCE)) * good[rows]

    over_image(work, whole, threads, len(parts))
    return result


def _is_excess(mismatch: Image) -> bool:
    return bool(-np.minimum(mismatch, 0).mean() >= _MISMATCH)


def _one_by_one(reason: str) -> str:
    return f"{reason}, so they were denoised one by one and not made to add up."
