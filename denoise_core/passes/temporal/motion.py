"""Where each pixel of a frame lies in its neighbours: its places there."""

from collections.abc import Sequence

import numpy as np

from ...backends.protocol import Image
from . import flow
from .native import blank, fill
from .prepared import PreparedFrame

# In pixels. Rounding leaves less than this in the vectors of what stands still.
_NO_MOTION = 1e-3


def own_places(image: Image) -> Image:
    places = blank(image, 2)
    places[..., 0], places[..., 1] = np.arange(image.shape[1]), np.arange(len(image))[:, None]
    return places


def locate(own: PreparedFrame, others: Sequence[PreparedFrame]) -> dict[PreparedFrame, Image]:
    """Every pixel's place (x, y) in each of the others, which come the closest first."""
    found = {}
    for side in (-1, 1):
        chain = [other for other in others if np.sign(other.number - own.number) == side]
        places = own_places(own.sketch)
        for start, end in zip([own, *chain], chain, strict=False):
            if end.number not in start.motions:
                start.motions[end.number] = _motion(start, end)
            motion = start.motions[end.number]
            places = found[end] = fill("advance", own.threads, motion, places, blank(places, 2))
    return found


def _motion(start: PreparedFrame, end: PreparedFrame) -> Image:
    """The vectors where they tell of motion. They are empty for the sky, and under motion blur."""
    frames = start.number - end.number
    if start.vectors is None or abs(frames) > 1:
        return flow.estimate(start.sketch, end.sketch, start.threads)
    # Blender's X and Y point to the previous frame, and Z and W away from the next.
    vectors = frames * (start.vectors[..., :2] if frames > 0 else start.vectors[..., 2:])
    known = (np.abs(vectors[..., :1]) > _NO_MOTION) | (np.abs(vectors[..., 1:]) > _NO_MOTION)
    motion = (
        blank(vectors, 2) if known.all() else flow.estimate(start.sketch, end.sketch, start.threads)
    )
    np.copyto(motion, vectors.clip(-1e6, 1e6), where=known)
    return motion
