"""Denoising alpha together with the colour that it is multiplied into."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..backends.protocol import Image
from ..filter.picture import Kind, Picture
from ..filter.regions import blur, spread
from ..passes.coverage import is_partial

# `python -m benchmarks.gallery.sweep` shows what other values of these would give.
# Keeps the ratio of two nearly empty pixels from magnifying their errors.
_FAINT = 0.1
# The halo that the network leaves beside a sharp edge is fainter than this.
_HALO = 0.01
# How much the network changes a converged alpha: anywhere, and as a share of an edge's contrast.
_OWN_ERROR, _EDGE_ERROR = 5e-4, 0.07
# The network takes some of the finest hair for noise, so a little of what it removes comes back.
_MOST_CHANGE = 0.9
# The radius of the squares over which noise and errors are compared.
_RADIUS = 5


def alpha_pictures(color: Picture) -> list[Picture]:
    """Return the three pictures of alpha that `combine` needs denoised.

    They are alpha as coverage, its negative as coverage, and alpha as a colour.
    """
    alpha = Picture("alpha", color.pixels, subpixels=color.subpixels).changed(lambda x: x[..., 3:])
    return [
        replace(alpha, kind=Kind.COVERAGE),
        # The network is more careful with dark values, so it sees the negative too.
        alpha.changed(lambda values: 1 - values, kind=Kind.COVERAGE, mirrored=True),
        replace(alpha, kind=Kind.COLOR),
    ]


def combine(noisy: Image, denoised: Sequence[Image]) -> tuple[Image, Image]:
    """Merge the denoised `alpha_pictures` into a clean alpha, and a factor for the denoised colour.

    Where the runs differ as much from each other as from the render, they have removed no noise,
    and the alpha stays. The factor gives the colour the alpha's outline: the colour network draws
    one of its own, and where the two differ a background would show through as a fringe.
    """
    before, as_color = noisy[..., 3:], denoised[2].clip(0, 1)
    positive, negative = denoised[0].clip(0, 1), 1 - denoised[1].clip(0, 1)
    mean = (positive + negative) / 2
    removed = blur(np.square(mean - before), _RADIUS) + np.float32(1e-12)
    contrast = np.abs(before - blur(before, 1))
    own = np.square(_EDGE_ERROR * contrast) + _OWN_ERROR**2
    edges = spread(is_partial(before), 2) & spread(contrast > 1e-6, 1)

    def trust(error: Image) -> Image:
        return edges * (1 - blur(np.square(error) + own, _RADIUS) / removed).clip(0, 1)

    # In smoke and in shadows the guides help, which only the colour network sees.
    is_noise, is_soft = trust(positive - mean), trust(as_color - mean)
    alpha = before + _MOST_CHANGE * is_noise * (mean - before)
    alpha += is_soft * (as_color - alpha)
    ratio = ((alpha + _FAINT) / (as_color + _FAINT)).clip(0.5, 2)
    return alpha, 1 + is_noise * (1 - is_soft) * (ratio - 1)


def with_exact_levels(noisy: Image, clean: Image) -> Image:
    """Return the clean picture with its wholly opaque and wholly empty regions made exact again."""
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
