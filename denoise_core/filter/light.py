"""Arithmetic on light, and how much of the noisy picture comes back into the clean one."""

from functools import reduce

import numpy as np

from ..backends.protocol import Image
from .regions import blur

# The most that grain changes a pixel by, as a share of it.
_COARSEST_GRAIN = 0.25


def mixed(noisy: Image, clean: Image, strength: float) -> Image:
    """Blend from noisy to clean by `strength`. Values that are the same in both stay exactly so."""
    return clean if strength == 1 else noisy + strength * (clean - noisy)


def grain_factor(noisy: Image, clean: Image, grain: float) -> Image:
    """Return a factor for each pixel that brings the render's own noise back as grain.

    The noise loses its colour, its extreme values and its blotches.
    """
    before, after = (each[..., :3].clip(0).sum(axis=2, keepdims=True) for each in (noisy, clean))
    share = (before - after) / (after + np.float32(1e-20))
    bounded = np.tanh(share / _COARSEST_GRAIN / 2)
    factor: Image = 1 + grain * _COARSEST_GRAIN * (bounded - blur(bounded, 2)).clip(-1, 1)
    return factor


def times_light(image: Image, factor: Image) -> Image:
    """Return a copy with the colour channels multiplied by `factor`. Alpha stays as it is."""
    result = image.astype(np.float32)
    result[..., :3] *= factor
    return result


def plus_light(image: Image, light: Image) -> Image:
    result = image.astype(np.float32)
    result[..., :3] += light[..., :3]
    return result


def divided(product: Image, color: Image) -> Image:
    """Divide light times colour by the colour, to get a light pass back.

    As in Cycles, a channel in which the colour is black takes the mean of the other channels.
    """
    there = color > 0
    light = product / np.where(there, color, np.float32(np.inf))
    channels = np.maximum(channel_sum(there.astype(np.float32)), 1)
    return np.where(there, light, channel_sum(light) / channels)


def channel_sum(image: Image) -> Image:
    # NumPy's own sum is slow along so short an axis.
    return reduce(np.add, (image[..., index, None] for index in range(image.shape[2])))
