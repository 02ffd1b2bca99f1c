"""How the self-test and the GPU report check a back end's pictures against the CPU's."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from ...network.catalogue import load_variant
from ...network.graph import align
from ..protocol import Backend, Encoding, Image, Transfer
from ..reference import Reference

LEAST_DECIBELS = 55
"""The PSNR that a picture needs. A sound back end gives over 60, and one wrong layer under 40."""

_CORNER = 48
_SLIDE = 2  # pixels a frame

_network = lru_cache(maxsize=1)(load_variant)


@cache
def made_up_render(height: int, width: int) -> tuple[Image, Image, Image]:
    """Return the colour, albedo and normal of a chequered, unevenly lit surface."""
    y, x, channel = (np.float32(axis) for axis in np.ogrid[:height, :width, :3])
    y, x = y / 9 + channel, x / 9 + channel
    albedo = 0.5 + 0.4 * np.sign(np.sin(3 * x + 1) * np.cos(2 * y))
    noise = np.random.default_rng(0).standard_exponential(albedo.shape, np.float32)
    return albedo * np.exp(np.sin(x / 7) + np.cos(y / 5)) * noise, albedo, np.sin(x + y)


def made_up_shot(height: int, width: int, frames: int) -> list[dict[str, Image]]:
    """Return each frame's passes, in which the made-up render slides left under fresh noise."""
    color, albedo, normal = made_up_render(height, width + _SLIDE * frames)
    vector = np.tile(np.array([_SLIDE, 0], np.float32), (height, width, 2))
    shot = []
    for number in range(frames):
        window = np.s_[:, _SLIDE * number : _SLIDE * number + width]
        noise = np.random.default_rng(number).uniform(0.5, 1.5, (height, width, 1))
        passes = {"Combined": color[window] * noise.astype(np.float32), "Vector": vector}
        shot.append(
            passes | {"Denoising Albedo": albedo[window], "Denoising Normal": normal[window]}
        )
    return shot


def run_variant(backend: Backend, variant: str, size: tuple[int, int]) -> Image:
    """Denoise the made-up render with one variant of the network on this back end.

    A signed result is raised by 1, so that tone mapping does not clip it.
    """
    network, (first, encoding) = _network(variant), purpose_of(variant)
    images = made_up_render(*size)[first:][: network.inputs // 3]
    with backend.working():
        sources, target = list(map(backend.upload, images)), backend.empty(images[0].shape)
        if not all(backend.are_finite(sources)):
            return np.full_like(images[0], np.nan)
        if encoding.hdr:
            encoding = replace(encoding, scale=backend.exposure(sources[0]))
        backend.run(network, encoding, sources, target, (0, 0), lambda done: None)
        picture = backend.download(target)
    return picture + 1 if encoding.signed else picture


def far_corner(variant: str, size: tuple[int, int]) -> Image:
    """Return the reference's result for the last rows and columns of the made-up render.

    That corner has the largest offsets in memory. The variant must be one for colour.
    """
    network, (_, encoding) = _network(variant), purpose_of(variant)
    images, reference = made_up_render(*size)[: network.inputs // 3], Reference()
    if encoding.hdr:
        encoding = replace(encoding, scale=reference.exposure(images[0]))
    top, left = (max(align(side) - _CORNER - network.overlap, 0) for side in size)
    sources = [image[top:, left:] for image in images]
    picture = np.empty_like(sources[0])
    reference.run(network, encoding, sources, picture, (0, 0), lambda done: None)
    return picture[network.overlap * (top > 0) :, network.overlap * (left > 0) :]


def purpose_of(variant: str) -> tuple[int, Encoding]:
    """Return which image of `made_up_render` the variant denoises, and how that is encoded."""
    match variant.split("_")[:2]:
        case [family, "hdr"]:
            return 0, Encoding(Transfer.PU if family == "rt" else Transfer.LOG, hdr=True)
        case ["rt", "ldr"]:
            return 0, Encoding(Transfer.SRGB)
        case ["rt", "alb"]:
            return 1, Encoding(Transfer.SRGB)
    return 2, Encoding(Transfer.LINEAR, signed=True)


def compare(*pairs: tuple[Image, Image]) -> tuple[bool, str]:
    """Return whether each pair of pictures agrees, and how closely in words. NaN never does."""
    found = [_decibels(*pair) for pair in pairs]
    listed = ", ".join(f"{each:.1f}" for each in found)
    return all(each >= LEAST_DECIBELS for each in found), f"{listed} dB; target {LEAST_DECIBELS}"


def _decibels(picture: Image, expected: Image) -> float:
    """Return the PSNR after tone mapping."""
    difference = _tone_mapped(picture) - _tone_mapped(expected)
    return float(-10 * np.log10(np.mean(difference**2, dtype=np.float64) + 1e-20))


def _tone_mapped(picture: Image) -> Image:
    positive = np.maximum(picture, 0)
    return (positive / (1 + positive)) ** (1 / 2.2)
