"""What a picture's alpha channel holds."""

import numpy as np

from ..backends.protocol import Image
from ..filter.regions import Mask, nearest


def is_coverage(rgba: Image) -> bool:
    """An even alpha has no noise, nor has a hard mask. One far outside 0 to 1 holds other data."""
    alpha = rgba[..., 3:]
    if not alpha.size:
        return False
    least, most = alpha.min(), alpha.max()
    return bool((least < most) & (least > -0.5) & (most < 1.5)) and bool(is_partial(alpha).any())


def is_partial(alpha: Image) -> Mask:
    return (alpha > 0) & (alpha < 1)


def unpremultiplied(rgba: Image) -> Image:
    """Where nothing shows, it has the colour of the nearest pixel that does."""
    shows = rgba[..., 3] > 0
    if not shows.any():
        return rgba
    closest = rgba.reshape(-1, 4)[nearest(shows)]
    return np.dstack([closest[..., :3] / closest[..., 3:], rgba[..., 3]])
