"""What a picture's alpha channel holds."""

import numpy as np

from ..backends.protocol import Image
from ..filter.regions import Mask, nearest


def is_coverage(rgba: Image) -> bool:
    """Whether the alpha channel holds coverage that may be noisy.

    An even alpha and a hard mask have no noise, and values far outside 0 to 1 are other data.
    """
    alpha = rgba[..., 3:]
    if not alpha.size:
        return False
    least, most = alpha.min(), alpha.max()
    return bool((least < most) & (least > -0.5) & (most < 1.5)) and bool(is_partial(alpha).any())


def is_partial(alpha: Image) -> Mask:
    return (alpha > 0) & (alpha < 1)


def unpremultiplied(rgba: Image) -> Image:
    """Divide the colour by alpha. Empty pixels take the colour of the nearest visible one."""
    shows = rgba[..., 3] > 0
    if not shows.any():
        return rgba
    closest = rgba.reshape(-1, 4)[nearest(shows)]
    return np.dstack([closest[..., :3] / closest[..., 3:], rgba[..., 3]])
