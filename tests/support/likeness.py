"""Whether a noisy render shows what Cycles' does, judged beside Cycles' own noise."""

import re

import numpy as np

from denoise_core.filter.regions import spread
from denoise_core.passes import names

# What may differ, beyond so many standard errors.
_ERRORS = 5
_BRIGHTNESS, _PIXELS, _VARIANCE = 0.01, 0.04, 0.05
# Whatever else differs may be so many times Cycles' noise, plus this share of the pass's contrast.
_NOISES, _CONTRAST = 2, 0.06
_FRINGE = 0.01
# Cycles also samples beyond the picture's edge, where Quell has no subpixels.
_MARGIN = 2


def differences(ours, first, second, region):
    """In words. Each is a layer's passes; the last two are Cycles', with different seeds."""
    inside = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    ids = np.unique([first[name][..., ::2] for name in first if "Crypto" in name])
    found = []
    for name in first:
        if name not in ours:
            found.append(f"{name} is missing")
        elif "Crypto" not in name or name.endswith("00"):
            images = [_linear(each, name, ids)[region][inside] for each in (ours, first, second)]
            is_light = names.is_light_pass(name) or names.is_group(name)
            # A pass with a few stray samples is held to the light of the whole picture.
            least = 0.1 * first["Combined"][..., :3].mean() if is_light else 0.01
            found += [f"{name} {each}" for each in _compared(*images, least)]
    return found


def _linear(passes, name, ids):
    """The pass in a form of which a mean makes sense."""
    image = passes[name].astype(np.float64)
    if ranks := names.cryptomatte_ranks(name, passes):
        pairs = np.dstack([passes[each] for each in ranks])
        return np.dstack([((pairs[..., ::2] == one) * pairs[..., 1::2]).sum(2) for one in ids])
    if color := names.color_of(name, passes, {}):
        return image * passes[color]
    # However little of a pixel a surface covers, these have its whole value.
    if name == "Vector" or re.fullmatch("(diffuse|glossy|trans).*direct", names.canonical(name)):
        return image * np.linalg.norm(passes["Denoising Normal"], axis=2, keepdims=True)
    return np.minimum(image, 30) if "Depth" in name else image


def _compared(ours, first, second, least):
    if min(first.shape[:2]) < 5:
        return
    most = np.percentile(np.abs([first, second]), 99.5) + least  # It cuts fireflies.
    ours, first, second = (each.clip(-most, most) for each in (ours, first, second))
    error, noise = ours - first, second - first
    # The worst hundredth is left out, since a pixel's one sample may fall either side of an edge.
    squares = np.sort(np.square(error).mean(axis=2), axis=None)
    differs, own = np.sqrt([squares[: len(squares) * 99 // 100].mean(), np.square(noise).mean()])
    if differs > _NOISES * own + _CONTRAST * max(first.std(), least):
        yield f"differs by {differs:.3f}, and Cycles' own noise is {own:.3f}"
    # An edge that Cycles draws exactly, without any noise near it, has to stay exact.
    is_exact = ~spread(np.abs(noise[..., 3:]) > 0, 2)
    if (fringe := np.abs(error[..., 3:] * is_exact)).size and np.percentile(fringe, 98) > _FRINGE:
        yield f"has a fringe of {fringe.max():.3f} in its alpha"
    # The other seed's picture says what a shift or a blur would look like, with other noise.
    inner, tests = np.s_[1:-1, 1:-1], []
    for channels in (np.s_[:3], np.s_[3:]) if first.shape[2] == 4 else [np.s_[:]]:
        even = np.full_like(second[inner], np.abs(second[..., channels]).mean())
        tests.append(("is brighter by a share of", channels, second[inner], _BRIGHTNESS))
        tests.append(("is higher by a share of", channels, even, _BRIGHTNESS))
    for axis, word in (1, "x"), (0, "y"):
        before, after = (np.roll(second, step, axis)[inner] for step in (1, -1))
        curvature = (before + after) / 2 - second[inner]
        tests.append(
            (f"is moved in {word}, in pixels, by", np.s_[:], (before - after) / 2, _PIXELS)
        )
        tests.append(
            (f"is blurred in {word}, in pixels squared, by", np.s_[:], curvature, _VARIANCE)
        )
    for words, channels, pattern, allowed in tests:
        pattern = pattern[..., channels]
        products = (error[inner][..., channels] * pattern).sum(axis=2)
        size = np.square(pattern).sum() + products.size * (least / 10) ** 2
        if abs(products.sum()) > allowed * size + _ERRORS * np.linalg.norm(products):
            yield f"{words} {products.sum() / size:.3f}"
