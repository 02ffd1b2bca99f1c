"""From buffers to parts: reading the chosen passes, and finding those that add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.host import HOST, HostMemory
from ..backends.protocol import Image, Memory
from ..errors import QuellError
from ..filter.arrays import Array, as_array, check_same_size
from ..filter.bands import over_image
from ..filter.guided import Guidance
from ..filter.half_floats import as_floats, halves_as_floats
from ..filter.picture import Kind, Picture
from ..filter.regions import Mask
from ..filter.repair import upload_repaired
from ..filter.runner import Runner
from ..monitor import Monitor
from ..options import Options
from . import names, selection
from .buffers import RenderBuffers
from .coverage import is_coverage, unpremultiplied
from .parts import Part, Parts
from .sums import Light, Rows, add_parts, has_negative_light, read_subpixels

# The most images of its size that a picture needs at once, while it is mixed or fitted to a sum.
_IMAGES_A_PICTURE = 8


@dataclass(frozen=True, eq=False)
class Chosen:
    """The passes that are to be denoised or that add up with those, before anything is changed."""

    color: Picture
    others: list[str]
    """The names of the passes to denoise besides the colour."""
    arrays: dict[str, Array]
    titles: dict[str, str]
    """The name by which messages call each pass."""
    guidance: Guidance


def choose(options: Options, buffers: RenderBuffers, monitor: Monitor) -> Chosen:
    options = _options_for(buffers, options)
    color, *others = selection.select(buffers, options.passes)
    needed = selection.with_their_sums(buffers, [color, *others])
    titles = {name: f"pass {name}" if others else buffers.kind.title for name in needed}
    given = {name: as_array(titles[name], buffers.noisy(name), (1, 3, 4)) for name in needed}
    check_same_size({titles[name]: array for name, array in given.items()})
    guidance = Guidance(
        options,
        _guides(buffers, options, monitor),
        buffers.pixel_filter,
        buffers.islands,
        _counts(buffers, monitor),
        buffers.defocus,
    )
    fine = partial(read_subpixels, buffers, titles, monitor, color, 4)
    raw = Picture(color, given[color], buffers.kind, fine if buffers.pixel_filter else None)
    check_same_size({"colour": raw.pixels} | {each.name: each.pixels for each in guidance.guides})
    return Chosen(raw, others, given, titles, guidance)


def split(
    runner: Runner, buffers: RenderBuffers, chosen: Chosen, monitor: Monitor, *, on_host: bool
) -> Parts:
    """Upload the chosen passes, fill their bad pixels, and make parts of them.

    `on_host` keeps the parts in main memory, even where the back end is a GPU.
    """
    color, others, given, titles = chosen.color.name, chosen.others, chosen.arrays, chosen.titles
    guidance, threads = chosen.guidance, runner.options.thread_count
    options, guides = guidance.options, guidance.guides
    in_main_memory = (
        *(on_host, options.grain, options.temporal, buffers.pixel_filter),
        *(buffers.islands is not None, buffers.straight_alpha),
    )
    size = 4 * _IMAGES_A_PICTURE * sum(array.size for array in given.values())
    memory = runner.backend if on_device(given[color]) else runner.memory_for(size)
    memory = HOST if any(in_main_memory) else memory
    passes, guides, bad = _upload(memory, buffers, given, titles, guides, threads, monitor)

    # Inspect the caller's array of the colour, since reading the uploaded copy would stall a GPU.
    seen = given[color] if bad is None and on_device(passes[color]) else passes[color]
    guidance = replace(guidance, guides=guides)
    parts = Parts(color, passes, guidance, threads, seen, on_device(given[color]))
    light = Light(buffers, passes, titles, monitor)
    picture = replace(
        light.with_alpha(color, buffers.kind),
        direct=_direct_light(buffers, monitor),
        is_black=buffers.kind.is_light and not (seen[::16, :, :3].any() or seen[..., :3].any()),
        is_signed=options.negative == "keep" and has_negative_light(seen),
        has_noisy_alpha=options.alpha == "denoise" and is_coverage(seen),
    )
    if buffers.straight_alpha and not others and seen.shape[2] == 4:
        picture = picture.changed(unpremultiplied, buffers.pixel_filter, is_straight=True)
    parts.by_name[color] = Part(picture)
    if others:
        add_parts(parts, buffers, light, others, bad, monitor)

    for name, part in parts.by_name.items():
        if _may_overwrite(runner, buffers, parts, name):
            parts.change(name, target=part.picture.pixels)
    return parts


def _may_overwrite(runner: Runner, buffers: RenderBuffers, parts: Parts, name: str) -> bool:
    """Whether a part's result may take the place of its noisy pixels, which halves the memory."""
    picture, options = parts.by_name[name].picture, parts.guidance.options
    is_needed_later = (
        *(name == parts.color, picture.kind is Kind.COVERAGE, buffers.noisy_name(name) != name),
        *(options.strength < 1, options.temporal, buffers.pixel_filter, runner.can_fall_back),
    )
    is_free = buffers.is_disposable and not (any(is_needed_later) or on_device(picture.pixels))
    return is_free and picture.pixels.flags.writeable


def _options_for(buffers: RenderBuffers, options: Options) -> Options:
    """Return the options, with those that are unset filled in from the buffers."""
    if buffers.islands is not None and buffers.pixel_filter:
        raise QuellError("Filtering subpixels down would mix UV islands. Set subpixels to 1.")
    hdr = buffers.hdr if options.hdr is None and not options.srgb else options.hdr
    srgb = buffers.srgb if options.srgb is None and not options.hdr else options.srgb
    wrap = "x" if buffers.panorama and options.wrap == "none" else options.wrap
    options = replace(options, hdr=hdr, srgb=srgb, wrap=wrap)
    is_light = buffers.kind.is_light and options.lightmap != "directional"
    return options if is_light else replace(options, negative="clip", alpha="keep")


def _guides(buffers: RenderBuffers, options: Options, monitor: Monitor) -> list[Picture]:
    roles = {Kind.ALBEDO: buffers.roles.albedo, Kind.NORMAL: buffers.roles.normal}
    used = {kind: name for kind, name in roles.items() if name and options.lightmap == "none"}
    if list(used) == [Kind.NORMAL]:
        raise QuellError("A normal needs an albedo. Give the albedo too, or neither.")
    read = partial(read_subpixels, buffers, {n: kind.title for kind, n in used.items()}, monitor)
    return [
        Picture(
            kind.title,
            as_array(kind.title, buffers.noisy(name), (1, 3, 4)),
            kind,
            partial(read, name, 3) if buffers.pixel_filter else None,
        )
        for kind, name in used.items()
    ]


def _counts(buffers: RenderBuffers, monitor: Monitor) -> Rows | None:
    name = next(filter(names.is_sample_count, buffers.passes), None)
    if name is None or name in buffers.aovs:
        return None
    return partial(read_subpixels, buffers, {name: f"pass {name}"}, monitor, name, 1)


def _direct_light(buffers: RenderBuffers, monitor: Monitor) -> Rows | None:
    """Return a function that reads rows of Diffuse Direct times Diffuse Color.

    Return None unless the frame has both, and its colour is Blender's combined pass in subpixels.
    """
    factors = names.direct_light(buffers.passes.keys() - {*buffers.aovs})
    if not (factors and buffers.pixel_filter and buffers.hdr):
        return None
    if not names.is_whole_picture(buffers.roles.color):
        return None
    shapes = [np.shape(buffers.passes[name]) for name in (buffers.roles.color, *factors)]
    if any(each[:2] != shapes[0][:2] or each[2:] < (3,) for each in shapes):
        return None
    read = partial(read_subpixels, buffers, {name: f"pass {name}" for name in factors}, monitor)
    return lambda rows: read(factors[0], 3, rows) * read(factors[1], 3, rows)


def _upload(
    memory: Memory,
    buffers: RenderBuffers,
    given: Mapping[str, Array],
    titles: Mapping[str, str],
    guides: Sequence[Picture],
    threads: int,
    monitor: Monitor,
) -> tuple[dict[str, Image], list[Picture], Mask | None]:
    """Upload the passes and guides with their bad pixels filled. Also return where those were."""
    arrays = {titles[name]: array for name, array in given.items()}
    vital, *rest = light = list(arrays)
    arrays |= {guide.name: guide.pixels for guide in guides}
    kept = {}
    # Leave the other passes in half floats, since 32-bit copies would take twice their memory.
    if isinstance(memory, HostMemory):
        kept = {name: arrays.pop(name) for name in rest if _is_finite_half(arrays[name], threads)}
        arrays = {name: halves_as_floats(array, threads) for name, array in arrays.items()}
    light = light if buffers.kind.is_light else []
    images, bad = upload_repaired(memory, arrays, monitor, vital if light else None, light)
    found = kept | dict(zip(arrays, images, strict=True))
    guides = [replace(guide, pixels=found[guide.name]) for guide in guides]
    return {name: found[title] for name, title in titles.items()}, guides, bad


def _is_finite_half(image: Array, threads: int) -> bool:
    if on_device(image) or image.dtype != np.float16:
        return False
    return all(over_image(lambda rows: np.isfinite(as_floats(image[rows])).all(), image, threads))
