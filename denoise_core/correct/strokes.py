"""Keeping what Blender has drawn over a render: Freestyle lines, Grease Pencil and burnt-in text.

They are in the combined pass alone, and denoising starts from the noisy pass if there is one. No
file says that there are any: they are what the combined pass shows and the noisy one cannot
explain. Other denoisers smear fireflies over the picture, so with those a stroke needs an outline.
"""

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image
from ..filter.regions import Mask, blur, label_parts, spread
from ..passes.buffers import RenderBuffers

# The next four thresholds are roughly in display values, as `_seen` gives them.
_FAINT = 0.01
"""A difference that is larger than lossy compression makes to a pixel."""
_CLEAR = 0.05
"""A difference that two denoisers seldom exceed, once the noise around the pixel is added to it."""
_SHARP = 0.015
"""A difference from the mean of the neighbours that no pixel of a smeared firefly reaches."""
_BRIGHTEST, _BLOWN = 0.8, 0.99
"""The display values of nearly twice the light of white paint, and of fifty times that light."""
# A stroke needs at least `_FEWEST` clearly different pixels within `_NEAR` pixels of one place.
_FEWEST, _NEAR = 10, 7
# A denoiser may smear a pixel that has this many times both the light around it and the median.
_FIREFLY = 100
# In pixels: how far the sharp core of a firefly's smear reaches.
_CORE = 3


def with_strokes(buffers: RenderBuffers, clean: Image) -> Image:
    """Return the denoised colour `clean`, with whatever Blender drew over the render put back."""
    if not buffers.roles.noisy or on_device(clean):
        return clean
    drawn, noisy = (buffers.pixels[name] for name in (buffers.roles.color, buffers.roles.noisy))
    if not (drawn.ndim == 3 and drawn.shape == noisy.shape == clean.shape and drawn.any()):
        return clean
    # This is the usual case after Cycles' own denoiser, when nothing was drawn.
    if np.allclose(drawn, clean, rtol=0.02, atol=1e-3):
        return clean
    strokes = _strokes(buffers, drawn, noisy, clean) & np.isfinite(drawn).all(2, keepdims=True)
    if not strokes.any():
        return clean
    return np.where(strokes, _unveiled(drawn, noisy, clean), clean).astype(clean.dtype)


def _strokes(buffers: RenderBuffers, drawn: Image, noisy: Image, clean: Image) -> Mask:
    fireflies = _fireflies(noisy, clean)
    drawn, noisy, clean = map(_seen, (drawn, noisy, clean))
    changed, had_noise = (
        _exceeds(abs(drawn - noisy), _FAINT),
        _exceeds(abs(clean - noisy), 3 * _FAINT),
    )
    if np.count_nonzero(had_noise & ~changed) > 0.25 * np.count_nonzero(had_noise):
        return changed  # The combined pass was not denoised, so every change is a stroke.
    # Any denoiser, at any strength, stays between the noisy pixel and the clean ones around it.
    low, high = (_around(clean, noisy, extreme) for extreme in (np.minimum, np.maximum))
    beyond = np.maximum(low - drawn, drawn - high)
    if fireflies.any():
        explained = _explained(buffers, drawn, clean) | spread(fireflies, _CORE)
        beyond *= _outlined(drawn, clean, beyond, explained)
    clear = _exceeds(beyond - blur(abs(clean - noisy), 2), _CLEAR)
    if (
        blur(np.pad(clear[..., 0], 1).astype(np.float32), _NEAR).max() * (2 * _NEAR + 1) ** 2
        < _FEWEST
    ):
        return np.zeros_like(clear)
    return spread(_exceeds(beyond, 3 * _FAINT), 1)


def _fireflies(noisy: Image, clean: Image) -> Mask:
    """Find the fireflies that another denoiser may have smeared.

    Those that Quell leaves to its network count too, since each network smears in its own way.
    """
    level = np.nan_to_num(noisy[..., :3].astype(np.float32), nan=np.inf).max(2, keepdims=True)
    level = level.clip(1e-6, 1e20)
    lit = level[level > 1e-6]
    usual = np.maximum(np.exp(blur(np.log(level), 2)), np.median(lit) if lit.size else 1)
    found: Mask = (level > _FIREFLY * usual) & (level / 10 > clean.max(2, keepdims=True))
    return found


def _explained(buffers: RenderBuffers, drawn: Image, clean: Image) -> Mask:
    """Find the edges of surfaces, where a smear may end sharply without being a stroke.

    Thin lines on those edges are left out, since they are no smear.
    """
    ends = _exceeds(_sharpness(clean), _SHARP)
    if buffers.roles.normal:
        normal = np.nan_to_num(buffers.pixels[buffers.roles.normal].astype(np.float32))
        ends |= _exceeds(_sharpness(normal), 5 * _SHARP)
    without_lines = drawn
    for extreme in (np.minimum, np.minimum, np.maximum, np.maximum):
        without_lines = _around(without_lines, without_lines, extreme)
    return spread(ends, 1) & ~_exceeds(drawn - without_lines, 2 * _CLEAR)


def _outlined(drawn: Image, clean: Image, beyond: Image, explained: Mask) -> Mask:
    """Find the lines and areas that have a sharp outline, ignoring the outlines in `explained`."""
    glare, blown = (
        _exceeds(np.minimum(drawn - limit, beyond)[..., :3], 0) for limit in (_BRIGHTEST, _BLOWN)
    )
    if blown.mean() > 0.1:  # The other denoiser has broken down, and may have drawn anything.
        return np.zeros_like(glare)
    sharpness = _sharpness(drawn) - 2 * _sharpness(clean)
    evidence = (_exceeds(sharpness, _CLEAR) & ~explained & ~spread(glare, _NEAR))[..., 0]
    outlines = spread(_exceeds(sharpness, _SHARP), 1)[..., 0]

    # An area is filled with paint if most of its rim is an outline, or if it is perfectly even.
    inside = (_exceeds(beyond, 3 * _FAINT) & ~glare)[..., 0] & ~outlines
    areas = label_parts(inside)
    rim = inside & spread(np.pad(~inside, 1, constant_values=True), 1)[1:-1, 1:-1]
    votes = np.bincount(areas[rim], np.where(spread(outlines, 1), 1, -1)[rim], areas.max() + 1)
    is_even = ~_exceeds(_around(drawn, drawn, np.maximum) - drawn, 0)[..., 0]
    marks = label_parts(outlines | (votes > 0)[areas] | (inside & is_even))
    is_drawn = np.bincount(marks[evidence], minlength=marks.max() + 1) >= _FEWEST
    found: Mask = is_drawn[marks][..., None]
    return found


def _sharpness(image: Image) -> Image:
    return np.abs(image - blur(image, 1))


def _unveiled(drawn: Image, noisy: Image, clean: Image) -> Image:
    """Return the drawn picture, with the noise removed under the box behind burnt-in text.

    That box only darkens the picture by one factor, so the same factor is applied to `clean`.
    """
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
    """Return the minimum or maximum of each 3 x 3 square of `image` and its centre in `other`."""
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    rows = extreme(extreme(padded[:-2], padded[1:-1]), padded[2:])
    result: Image = extreme(extreme(rows[:, :-2], rows[:, 1:-1]), extreme(rows[:, 2:], other))
    return result


def _exceeds(difference: Image, limit: float) -> Mask:
    mask: Mask = (difference > limit).any(axis=2, keepdims=True)
    return mask
