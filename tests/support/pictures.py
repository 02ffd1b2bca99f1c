"""Made-up renders, and the measures by which two pictures are compared."""

import numpy as np


def noisy_render(height, width, seed=0):
    """HDR colour, albedo and normal of a striped, unevenly lit surface, all with some noise."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width] / 11 + random.uniform(0, 9, (2, 1, 1))
    albedo = np.where((np.sin(x + y / 3) > 0)[..., None], *random.uniform(0.1, 0.9, (2, 3)))
    normal = np.stack([np.sin(x / 2), np.cos(y / 3), np.ones_like(x)], axis=2)
    normal /= np.linalg.norm(normal, axis=2, keepdims=True)
    light = np.exp(2 * np.sin(x / 5) * np.cos(y / 4))[..., None]
    color = albedo * light * random.gamma(2, 0.5, albedo.shape)
    albedo, normal = (guide + random.normal(0, 0.02, guide.shape) for guide in (albedo, normal))
    return tuple(image.astype(np.float32) for image in (color, albedo, normal))


def error(ours, expected, scale=1.0, signed=False):
    """The largest relative error, with a floor for dark pixels."""
    floor = 0.1 if signed else np.abs(expected) + 0.01 / scale
    return float(np.max(np.abs(ours - expected) / floor))


def tone_map(image):
    positive = np.maximum(np.asarray(image, np.float64), 0)
    return (positive / (1 + positive)) ** (1 / 2.2)


def psnr(ours, expected):
    """Decibels between two pictures after tone mapping."""
    mean_square = np.mean((tone_map(ours) - tone_map(expected)) ** 2)
    return float(-10 * np.log10(mean_square)) if mean_square else np.inf


def mirrored_outwards(image, rows=16, columns=16):
    """As the network sees it with subpixels, or at the best quality."""
    return np.pad(image, [(rows, rows), (columns, columns), (0, 0)], "reflect")
