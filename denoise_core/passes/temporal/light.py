"""Keeping a frame's own light where its neighbours are brighter or darker, as in a fade."""

import numpy as np

from ...backends.protocol import Image
from ...filter.regions import blur
from .sampling import Planes, doubled, halved

# How much a gain over a square counts against the noise, by the square's radius at a quarter size.
_SIGNIFICANCE = {8: 2500, 2: 200}
# As a share of the squared values. Without it, a sky without noise would outvote all around it.
_LEAST_NOISE = 0.015


def borrowed_gain(change: Planes, own: Planes, noise: Image) -> Planes:
    """The smooth multiple of `own` in `change`, as far as noise does not explain it.

    All are at half size. Pixel by pixel, a slight change of light hides in the noise, and only
    a large area gives it away.
    """
    change, own = halved(change), halved(own)
    unit = np.sqrt(halved(noise) + _LEAST_NOISE * (own * own).sum(axis=0))
    change, own = (np.moveaxis(planes / unit, 0, 2) for planes in (change, own))
    total = np.zeros_like(own)
    for radius, significance in _SIGNIFICANCE.items():
        power = blur(own * own, radius) + 1e-6
        gain = blur((change - total * own) * own, radius) / power
        evidence = significance * (gain * gain * power).sum(axis=2, keepdims=True)
        total += gain * (1 - 1 / (1 + evidence * evidence))
    return np.stack([blur(doubled(plane, noise.shape), 1) for plane in np.moveaxis(total, 2, 0)])
