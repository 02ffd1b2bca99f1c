"""Keeping what Blender has drawn over a render: Freestyle lines, Grease Pencil and burnt-in text.

They are in the combined pass alone, and denoising starts from the noisy pass if there is one. No
file says where they are: they are what the combined pass shows and the noisy one cannot explain.
"""

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from ..filter.regions import Mask, blur, spread
from .buffers import RenderBuffers

# These are differences in about the values of a display.
_FAINT = 0.01
"""More than a lossy file changes a pixel by."""
_CLEAR = 0.05
"""With the noise around a pixel added, more than two denoisers disagree by, but here and there."""
# So a stroke has at least so many such pixels within this distance of one place.
_FEWEST, _NEAR = 10, 7


def with_strokes(buffers: RenderBuffers, clean: Image) -> Image:
    """`clean` is the denoised colour. It comes back as it is if nothing was drawn."""
    if not buffers.roles.noisy or on_device(clean):
        return clean
    drawn, noisy = (buffers.pixels[name] for name in (buffers.roles.color, buffers.roles.noisy))
    if not (drawn.ndim == 3 and drawn.shape == noisy.shape == clean.shape and drawn.any()):
        return clean
    if np.allclose(drawn, clean, rtol=0.02, atol=1e-3):  # As a rule after Cycles' own denoiser.
        return clean
    strokes = _strokes(_seen(drawn), _seen(noisy), _seen(clean)) & np.isfinite(drawn).all(
        2, keepdims=True
    )
    if not strokes.any():
        return clean
    return np.where(strokes, _unveiled(drawn, noisy, clean), clean).astype(clean.dtype)


def _strokes(drawn: Image, noisy: Image, clean: Image) -> Mask:
    changed, had_noise = (
        _exceeds(abs(drawn - noisy), _FAINT),
        _exceeds(abs(clean - noisy), 3 * _FAINT),
    )
    if np.count_nonzero(had_noise & ~changed) > 0.25 * np.count_nonzero(had_noise):
        return changed  # Nothing has denoised it.
    # Any denoiser, at any strength, stays between the noisy pixel and the clean ones around it.
    low, high = (_around(clean, noisy, extreme) for extreme in (np.minimum, np.maximum))
    beyond = np.maximum(low - drawn, drawn - high)
    clear = _exceeds(beyond - blur(abs(clean - noisy), 2), _CLEAR)
    if (
        blur(np.pad(clear[..., 0], 1).astype(np.float32), _NEAR).max() * (2 * _NEAR + 1) ** 2
        < _FEWEST
    ):
        return np.zeros_like(clear)
    return spread(_exceeds(beyond, 3 * _FAINT), 1)


def _unveiled(drawn: Image, noisy: Image, clean: Image) -> Image:
    """The box behind text only darkens the picture, by one factor. Noise would show through it."""
    with np.errstate(all="ignore"):
        share = np.divide(drawn[..., :3], noisy[..., :3], dtype=np.float32)
        low, high = share.min(2, keepdims=True), share.max(2, keepdims=True)
        beside = [abs(np.roll(low, step, axis) - low) for axis in (0, 1) for step in (-1, 1)]
        veiled = (high < 1) & (high - low < 2e-3) & (sum(gap < 2e-3 for gap in beside) >= 2)
        result: Image = drawn.astype(np.float32)
        result[..., :3] = np.where(veiled, clean[..., :3] * share, drawn[..., :3])
    return result


def _seen(image: Image) -> Image:
    light = np.nan_to_num(image.astype(np.float32)).clip(0, 1e6)
    light[..., :3] = np.sqrt(light[..., :3] / (1 + light[..., :3]))
    return light


def _around(image: Image, other: Image, extreme: np.ufunc) -> Image:
    """Of each pixel of `image` with its eight neighbours, and the same pixel of `other`."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = extreme(extreme(padded[:-2], padded[1:-1]), padded[2:])
    result: Image = extreme(extreme(rows[:, :-2], rows[:, 1:-1]), extreme(rows[:, 2:], other))
    return result


def _exceeds(difference: Image, limit: float) -> Mask:
    mask: Mask = (difference > limit).any(axis=2, keepdims=True)
    return mask
