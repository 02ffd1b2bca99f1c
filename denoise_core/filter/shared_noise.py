"""Telling noise that neighbouring pixels share, as splatted samples and resizing leave it.

The network takes such noise for detail. `python -m benchmarks.diagnosis` checks the thresholds.
"""

from collections.abc import Sequence

import numpy as np

from .arrays import Array

_WINDOW, _WINDOWS_A_SIDE = 24, 8
# Less than this share of a window's mean is too faint to matter.
_FAINTEST = 0.015
# Noise in single pixels is as strong between neighbours as between every second pixel.
_MOST_FINE, _LEAST_INDEPENDENT = 0.52, 0.75
# Beyond that, noise stays about as strong, whereas edges and shading go on growing.
_MOST_COARSE = 2.2
# The least share of windows with shared noise, and the most with their own for each of those.
_WITH_GUIDES, _WITHOUT_GUIDES = (0.25, 0.3), (0.75, 0.1)


@np.errstate(all="ignore")  # Black windows have no say.
def is_shared(color: Array, guides: Sequence[Array]) -> bool:
    if min(color.shape[:2]) < _WINDOW:
        return False
    light, *others = (_windows(each) for each in (color, *guides))
    # Texture would look the same, and so would bumps.
    albedos = [albedo + 0.02 for albedo in others[:1]]
    light = _relative(light / albedos[0] if albedos else light)
    fine, medium, coarse = (_grain(light, step) for step in (1, 2, 4))
    shared = (medium > _FAINTEST**2) & (fine < _MOST_FINE * medium)
    shared &= coarse < _MOST_COARSE * medium
    for albedo in albedos:
        shared &= _grain(_relative(albedo), 2) < medium
    for normal in others[1:]:
        shared &= _grain(normal, 2).sum(axis=-1) < medium / 8
    independent = (medium > 1e-7) & (fine > _LEAST_INDEPENDENT * medium)
    least, most = _WITH_GUIDES if guides else _WITHOUT_GUIDES
    return bool(shared.mean() >= least and independent.sum() <= most * shared.sum())


def _relative(windows: Array) -> Array:
    grey = windows.sum(axis=-1)
    return grey / grey.mean(axis=(1, 2), keepdims=True)


def _windows(image: Array) -> Array:
    """Squares from all over the image: count x height x width x channels."""
    rows, columns = (
        np.linspace(0, side - _WINDOW, min(side // _WINDOW, _WINDOWS_A_SIDE), dtype=int)
        for side in image.shape[:2]
    )
    squares = [image[y : y + _WINDOW, x : x + _WINDOW, :3] for y in rows for x in columns]
    return np.array(squares, np.float32)


def _grain(windows: Array, step: int) -> Array:
    """The variance that each window's checker pattern of this size suggests."""
    down = windows[:, step:] - windows[:, :-step]
    return np.square(down[:, :, step:] - down[:, :, :-step]).mean(axis=(1, 2)) / 4
