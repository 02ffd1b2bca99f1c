"""Estimating motion with OpenCV, which the `flow` extra installs."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from .sampling import Planes, squared_length
from .sheet import Sheet

# In pixels. Noise in the guides passes for this much motion.
_JITTER = 0.2
# OpenCV needs room for a few patches at its coarsest level.
_SMALLEST_SIDE = 64
# Up to this many pixels, motion is estimated at full size; beyond, at half.
_FULL_SIZE = 500_000


def is_installed() -> bool:
    try:
        import_module("cv2")
    except ImportError:
        return False
    return True


def estimate(start: Sheet, end: Sheet) -> Planes:
    """How far (x, y) each pixel of `start` moves on the way to `end`."""
    cv2 = import_module("cv2")
    cv2.setNumThreads(start.denoised.threads)
    height, width = start.size
    method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    method.setFinestScale(0 if height * width <= _FULL_SIZE else 1)
    padding = [(0, max(_SMALLEST_SIDE - side, 0)) for side in start.size]
    sketches = [np.pad(_sketch(sheet), padding, "edge") for sheet in (start, end)]
    motion = np.moveaxis(method.calc(*sketches, None)[:height, :width], 2, 0)
    return motion * (squared_length(motion) > _JITTER**2)


def _sketch(sheet: Sheet) -> NDArray[np.uint8]:
    """One grey picture of what moves with the surfaces: the guides, or failing them the colour."""
    if sheet.guides is None:
        grey = sheet.color.roots.inside[:3].sum(axis=0)
        grey /= grey + grey.mean() + 1e-12
    else:
        albedo, *normal = sheet.guides.inside
        grey = np.sqrt(albedo) if not normal else 0.6 * np.sqrt(albedo) + 0.1 * (2 + sum(normal))
    return (255 * grey).astype(np.uint8)
