"""Telling from their pixels whether two frames were rendered with one seed."""

import numpy as np

from ..backends.protocol import Image
from ..filter.regions import NEIGHBOURS
from .prepared import PreparedFrame

# These constants decide only on a warning. The likeness is a correlation: near 0 for frames with
# their own seeds, and 1 for the same noise, of which a moving picture leaves about half.
_SHARED = 0.35
# Chance gives about 1 over the root of the number of pixels. Six sigmas never come up in a show.
_SIGNIFICANT = 6
# The network changes a clean picture by up to this share, alike in both frames.
_LEAST_GRAIN = 0.03
# In a nearly clean frame, a few like pixels would make a high likeness.
_LEAST_NOISY_SHARE = 0.05


def share_their_noise(one: PreparedFrame, other: PreparedFrame) -> bool:
    ours, theirs = _grain(one), _grain(other)
    energy = max(float(np.sum(ours**2 + theirs**2)) / 2, _LEAST_NOISY_SHARE * ours.size)
    likeness = float(np.sum(ours * theirs)) / energy
    return likeness > _SHARED and likeness * np.sqrt(energy) > _SIGNIFICANT


def _grain(frame: PreparedFrame) -> Image:
    """Say for a sample of the pixels whether noise made them brighter (1) or darker (-1)."""
    step, decomposition = 1 + np.array(frame.size) // 200, frame.decompositions[frame.parts.color]

    def sample(image: Image, down: int = 0, across: int = 0) -> Image:
        axes = zip(frame.size, step, (down, across), strict=True)
        warp = ((np.arange(0, size, by) + shift).clip(0, size - 1) for size, by, shift in axes)
        return image[..., 0][np.ix_(*warp)]

    clean, residual = np.square(sample(decomposition.sqrt_color)), sample(decomposition.residual)
    # From an edge the network takes the same in both frames, whatever their seeds.
    contrast = np.ptp(
        [np.square(sample(decomposition.sqrt_color, *at)) for at in NEIGHBOURS], axis=0
    )
    noisy = clean + residual
    least = np.maximum(_LEAST_GRAIN * (noisy + clean), contrast / 2)
    signs: Image = np.sign(residual) * ((np.abs(residual) > least) & (noisy > 1e-3 * clean))
    return signs - signs.mean()
