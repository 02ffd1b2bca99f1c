"""A made-up render on which back ends are compared, and the measure of their agreement."""

import numpy as np

from ..protocol import Image

Images = tuple[Image, Image, Image]


def made_up_render(height: int, width: int) -> Images:
    """The colour, albedo and normal of a chequered, unevenly lit surface."""
    y, x, channel = (np.float32(axis) for axis in np.ogrid[:height, :width, :3])
    y, x = y / 9 + channel, x / 9 + channel
    albedo = 0.5 + 0.4 * np.sign(np.sin(3 * x + 1) * np.cos(2 * y))
    noise = np.random.default_rng(0).standard_exponential(albedo.shape, np.float32)
    return albedo * np.exp(np.sin(x / 7) + np.cos(y / 5)) * noise, albedo, np.sin(x + y)


def decibels(picture: Image, expected: Image) -> float:
    """The PSNR after tone mapping. It is NaN if a pixel is."""
    difference = _tone_mapped(picture) - _tone_mapped(expected)
    return float(-10 * np.log10(np.mean(difference**2, dtype=np.float64) + 1e-20))


def _tone_mapped(picture: Image) -> Image:
    positive = np.maximum(picture, 0)
    return (positive / (1 + positive)) ** (1 / 2.2)
