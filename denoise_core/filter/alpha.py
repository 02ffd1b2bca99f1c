"""Denoising alpha together with the colour that it is multiplied into."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..backends.protocol import Image
from .guided import Picture
from .recipes import Kind
from .regions import spread

# Keeps the ratio of two nearly empty pixels from magnifying their errors.
_FAINT = 0.02
# The network leaves less than this beside a sharp edge.
_HALO = 0.01


def alpha_pictures(color: Picture) -> list[Picture]:
    """What the networks must see for `combine`; nothing if there is no alpha or it is even."""
    alpha = color.derived(lambda rgba: rgba[..., 3:], name="alpha", mirrored=False)
    if alpha.pixels.size == 0 or alpha.pixels.min() == alpha.pixels.max():
        return []
    return [
        replace(alpha, kind=Kind.COVERAGE),
        # The network is more careful with dark values, so it sees the negative too.
        alpha.derived(lambda values: 1 - values, kind=Kind.COVERAGE, mirrored=True),
        replace(alpha, kind=Kind.COLOR),
    ]


def combine(noisy: Image, denoised: Sequence[Image]) -> tuple[Image, Image]:
    """The clean alpha, and the factor that gives the denoised colour this same outline.

    The colour network draws an outline of its own. Where it differs from the alpha's, a
    background would show through as a fringe.
    """
    positive, negative, as_color = denoised
    alpha = (positive + (1 - negative)) / 2
    factor = (alpha + _FAINT) / (as_color.clip(0, 1) + _FAINT)
    edges = spread(noisy[..., 3:] < 1, 2) & spread(noisy[..., 3:] > 0, 2)
    return alpha, np.where(edges, factor.clip(0.5, 2), np.float32(1))


def settled(noisy: Image, clean: Image) -> Image:
    """The clean picture with its wholly opaque and wholly empty regions exactly so again."""
    result = clean.copy()
    alpha = clean[..., 3].clip(0, 1)
    for level in (0, 1):
        others = noisy[..., 3] != level
        is_halo = np.abs(alpha - level) < _HALO
        is_level = ~spread(others, 2) | (is_halo & ~spread(others, 1))
        alpha = np.where(is_level, np.float32(level), alpha)
    result[..., 3] = alpha
    # Fire and glow have colour without alpha, and keep it.
    is_empty = (alpha == 0) & ~spread(noisy.any(axis=2), 1)
    return np.where(is_empty[..., None], np.float32(0), result)
