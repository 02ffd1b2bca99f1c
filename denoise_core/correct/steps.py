"""The corrections in their order: those before the networks run, and those after."""

from dataclasses import dataclass

import numpy as np

from ..backends.protocol import Image
from ..filter.light import grain_factor, mixed, plus_light, times_light
from ..filter.regions import patches
from ..filter.repair import HALF_MAX
from ..filter.runner import Runner
from ..monitor import Monitor
from ..options import Options
from ..passes.buffers import RenderBuffers
from ..passes.parts import Parts
from ..passes.recombine import Recombination, delivered
from .alpha import with_exact_levels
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
    """The noisy and the denoised picture of each part, by the part's name."""


def denoise_parts(
    runner: Runner, options: Options, buffers: RenderBuffers, monitor: Monitor
) -> CleanedFrame:
    """Split a frame into parts, remove their outliers, and run the networks on the rest."""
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
    """Put the outliers back and recombine the parts, and return the denoised passes.

    This overwrites the denoised pictures in `frame`.
    """
    parts, findings, cleaned, color = frame.parts, frame.findings, frame.cleaned, frame.parts.color
    sums = Recombination(parts, {name: each.clean for name, each in cleaned.items()})
    noisy, network_input, clean = parts.passes[color], cleaned[color].noisy, sums.clean

    # The steps that change the colour come first, since the other parts are then fitted to it.
    if (plate := findings.backplate) and plate.catcher in clean:
        clean[color][..., :3] = plate.over(clean[color][..., :3], clean[plate.catcher])
    sums.average_with_sums()
    if network_input.has_noisy_alpha:
        clean[color] = with_exact_levels(noisy, clean[color])
    if options.grain and network_input.kind.is_light:
        factor = grain_factor(network_input.pixels, clean[color], options.grain)
        lit = (name for name, each in cleaned.items() if each.noisy.kind.is_light)
        clean |= {name: times_light(clean[name], factor) for name in lit}
    sums.fit_to_color()

    # Outliers and the noise that `strength` leaves add up by themselves, so they are not fitted.
    added = light_to_add(parts.sums, cleaned, options.strength)

    def finished(name: str, image: Image) -> Image:
        image = mixed(cleaned[name].noisy.pixels, image, options.strength)
        return plus_light(image, added[name]) if name in added else image

    passes = sums.passes(finished)

    # The remaining steps take no part in any sum. The first restores areas that half floats have
    # clipped, which have no noise and must stay even.
    if findings.has_overflow:
        passes[color] = np.where(patches(network_input.pixels == HALF_MAX), noisy, passes[color])
    passes = {name: delivered(runner, parts, name, image) for name, image in passes.items()}
    if options.mattes == "denoise":
        passes |= denoise_mattes(runner, options, buffers, passes[color], monitor)
    passes[color] = with_strokes(buffers, passes[color])
    return passes
