"""The corrections in their order: what is set aside for the networks, and what is put back."""

from dataclasses import dataclass

import numpy as np

from ..backends.protocol import Image
from ..filter.finish import grain_factor, mixed, plus_light, times_light
from ..filter.regions import patches
from ..filter.repair import HALF_MAX
from ..filter.runner import Runner
from ..monitor import Monitor
from ..options import Options
from ..passes.buffers import RenderBuffers
from ..passes.parts import Parts
from ..passes.recombine import Recombination, delivered
from .alpha import settled
from .findings import Findings, examine
from .mattes import denoise_mattes
from .networks import denoise_with_alpha
from .outliers import Cleaned, light_to_add, remove_outliers
from .strokes import with_strokes


@dataclass(frozen=True, eq=False)
class CleanedFrame:
    """A frame that the networks are done with."""

    parts: Parts
    findings: Findings
    cleaned: dict[str, Cleaned]
    """By part."""


def denoise_parts(
    runner: Runner, options: Options, buffers: RenderBuffers, monitor: Monitor
) -> CleanedFrame:
    """Find what is special in a frame, set that aside, and run the networks on the rest."""
    parts, findings = examine(runner, options, buffers, monitor)
    prepared = {
        name: remove_outliers(part.picture, findings.spikes[name], buffers.pixel_filter)
        for name, part in parts.by_name.items()
    }
    pictures = [each.picture for each in prepared.values()]
    pictures += [each.negative for each in prepared.values() if each.negative]
    results = denoise_with_alpha(runner, parts.guidance, pictures, monitor)
    by_picture = dict(zip(pictures, results, strict=True))
    cleaned = {name: each.cleaned(by_picture) for name, each in prepared.items()}
    return CleanedFrame(parts, findings, cleaned)


def put_back(
    runner: Runner, options: Options, buffers: RenderBuffers, frame: CleanedFrame, monitor: Monitor
) -> dict[str, Image]:
    """The passes to replace. It uses up the denoised pictures."""
    parts, findings, cleaned, color = frame.parts, frame.findings, frame.cleaned, frame.parts.color
    sums = Recombination(parts, {name: each.clean for name, each in cleaned.items()})
    noisy, network_input, clean = parts.passes[color], cleaned[color].noisy, sums.clean

    # These change the colour, to which the other parts are then fitted.
    if (plate := findings.backplate) and plate.catcher in clean:
        clean[color][..., :3] = plate.over(clean[color][..., :3], clean[plate.catcher])
    sums.average_with_sums()
    if network_input.has_noisy_alpha:
        clean[color] = settled(noisy, clean[color])
    if options.grain and network_input.kind.is_light:
        factor = grain_factor(network_input.pixels, clean[color], options.grain)
        lit = (name for name, each in cleaned.items() if each.noisy.kind.is_light)
        clean |= {name: times_light(clean[name], factor) for name in lit}
    sums.fit_to_color()

    # These add up by themselves: the noise that `strength` leaves, stars and negative light.
    added = light_to_add(parts.sums, cleaned, options.strength)

    def finished(name: str, image: Image) -> Image:
        image = mixed(cleaned[name].noisy.pixels, image, options.strength)
        return plus_light(image, added[name]) if name in added else image

    passes = sums.passes(finished)

    # These are no part of any sum.
    if findings.has_overflow:  # What half floats have clipped has no noise, and has to stay even.
        passes[color] = np.where(patches(network_input.pixels == HALF_MAX), noisy, passes[color])
    passes = {name: delivered(runner, parts, name, image) for name, image in passes.items()}
    if options.mattes == "denoise":
        passes |= denoise_mattes(runner, options, buffers, passes[color], monitor)
    passes[color] = with_strokes(buffers, passes[color])
    return passes
