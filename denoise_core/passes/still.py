"""One frame on its own: from its passes to denoised pictures, and back to passes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..backends.device_arrays import on_device, to_host
from ..backends.host import HOST
from ..backends.protocol import Image, Memory
from ..filter.arrays import Array
from ..filter.diagnosis import settle_options, spikes_in
from ..filter.guided import Picture, made_finite
from ..filter.picture import IMAGES_A_PICTURE, Cleaned, checked, denoise_diagnosed, denoise_picture
from ..filter.recipes import Kind
from ..filter.runner import Runner
from ..monitor import Monitor
from ..options import Options
from .backplate import find_backplate
from .frame import Frame
from .names import noisy_source, select
from .parts import Parts, Place, take_apart
from .sums import put_together


@dataclass(frozen=True, eq=False)
class DenoisedParts:
    """A frame's pictures as the networks left them."""

    options: Options
    parts: Parts
    pictures: Mapping[str, Image]
    threads: int

    def finish(self, pictures: Mapping[str, Image]) -> dict[str, Image]:
        """The passes to replace, made from these pictures or from steadier versions of them."""
        return put_together(self.parts, pictures, self.options, self.threads)


def denoise_alone(
    runner: Runner, options: Options, frame: Frame, monitor: Monitor
) -> dict[str, Image]:
    color = frame.roles.color
    is_alone = len(select(frame, options.passes)) == 1 and not frame.straight_alpha
    if is_alone and (noisy := frame.traced[noisy_source(frame, color)]).any():
        options = _options_for(frame, options)
        guides = guides_of(frame, options)
        clean = denoise_picture(
            runner,
            options,
            noisy,
            *guides,
            monitor,
            islands=frame.islands,
            pixel_filter=frame.pixel_filter,
        )
        return {color: to_host(clean)}

    def place(size: int) -> Memory:
        return runner.memory_for(size * IMAGES_A_PICTURE)

    def work() -> dict[str, Image]:
        denoised = _denoise_parts(runner, options, frame, place, monitor)
        return {
            name: runner.backend.download(image) if on_device(image) else image
            for name, image in denoised.finish(denoised.pictures).items()
        }

    return runner.attempt(work, monitor)


def denoise_parts(
    runner: Runner, options: Options, frame: Frame, monitor: Monitor
) -> DenoisedParts:
    """In main memory, where it can wait for its neighbours."""
    return runner.attempt(
        lambda: _denoise_parts(runner, options, frame, lambda _: HOST, monitor), monitor
    )


def _denoise_parts(
    runner: Runner, options: Options, frame: Frame, place: Place, monitor: Monitor
) -> DenoisedParts:
    options = _options_for(frame, options)
    color = frame.traced[noisy_source(frame, frame.roles.color)]
    given = checked(color, *guides_of(frame, options))
    options = settle_options(options, given[0])
    spikes = spikes_in(options, given[0], given[1:], monitor)
    backplate, guides = find_backplate(frame, given[1:])
    on_host = frame.islands is not None or frame.subpixels or spikes or backplate or options.grain
    on_host = on_host or frame.straight_alpha
    threads = runner.options.thread_count
    del color, given  # Subpixels are large.
    parts = take_apart(frame, options, (lambda _: HOST) if on_host else place, threads, monitor)
    parts.backplate = backplate
    pictures = [part.picture for part in parts.by_name.values()]
    if (
        frame.is_disposable
        and options.strength == 1
        and not (frame.subpixels or runner.can_fall_back)
    ):
        pictures[1:] = [_disposable(picture) for picture in pictures[1:]]
    if any(picture.pixels.any() for picture in pictures):
        # Those of a sum lose the colour's spikes, so that they still add up.
        summed = {parts.color, *(name for each in parts.sums for name in each.members)}
        spiked = {
            picture: spikes if name in summed else spikes_in(options, picture, guides, monitor)
            for name, picture in zip(parts.by_name, pictures, strict=True)
        }
        guides = made_finite(HOST if on_host else runner.backend, guides, monitor)
        cleaned = denoise_diagnosed(
            runner, options, spiked, guides, frame.islands, monitor, frame.pixel_filter
        )
    else:  # The network would fill an empty layer with a faint glow.
        cleaned = [Cleaned(picture, picture.pixels.copy()) for picture in pictures]
    denoised = {}
    for name, each in zip(list(parts.by_name), cleaned, strict=True):
        parts.change(name, picture=each.noisy, aside=each.aside)
        denoised[name] = each.clean
    return DenoisedParts(options, parts, denoised, threads)


def _disposable(picture: Picture) -> Picture:
    """Of a Color pass, the noisy pixels are needed to the end."""
    is_free = picture.kind is not Kind.COVERAGE and not on_device(picture.pixels)
    return replace(picture, is_disposable=is_free and picture.pixels.flags.writeable)


def _options_for(frame: Frame, options: Options) -> Options:
    """The options, with what the frame knows of itself wherever they leave that open."""
    if options.hdr is None and options.srgb is None:
        options = replace(options, hdr=frame.hdr, srgb=frame.srgb)
    elif options.hdr is None and not options.srgb:
        options = replace(options, hdr=frame.hdr)
    elif options.srgb is None and not options.hdr:
        options = replace(options, srgb=frame.srgb)
    return replace(options, wrap="x") if frame.panorama and options.wrap == "none" else options


def guides_of(frame: Frame, options: Options) -> tuple[Array | None, Array | None]:
    if options.lightmap != "none":
        return None, None
    albedo, normal = (
        frame.traced[name] if name else None for name in (frame.roles.albedo, frame.roles.normal)
    )
    return albedo, normal
