"""Running pictures through the networks: in whole pixels, subpixels or islands, and with alpha."""

from collections.abc import Sequence

from ..backends.protocol import Image
from ..filter.guided import Guidance, denoise_guided
from ..filter.picture import Kind, Picture
from ..filter.runner import Runner
from ..monitor import Monitor
from . import alpha
from .islands import denoise_islands
from .subpixels import denoise_subpixels


def denoise_with_alpha(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Image]:
    """Denoise the pictures, and the alpha channel of the first."""
    color = pictures[0]
    everything = [*pictures, *(alpha.alpha_pictures(color) if color.has_noisy_alpha else [])]
    lit = [each for each in everything if not each.is_black]
    in_pixels = denoise_guided if guidance.islands is None else denoise_islands
    denoise = denoise_subpixels if guidance.pixel_filter else in_pixels
    clean = dict(zip(lit, denoise(runner, guidance, lit, monitor) if lit else [], strict=True))
    results = [each.pixels.copy() if each.is_black else clean[each] for each in everything]
    if color.has_noisy_alpha:
        results[0][..., 3:], factor = alpha.combine(color.pixels, results[len(pictures) :])
        for picture, result in zip(pictures, results, strict=False):
            if (picture is color and not color.is_straight) or picture.kind is Kind.PART:
                result[..., :3] *= factor
    return results[: len(pictures)]
