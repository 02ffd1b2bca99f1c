"""Where each pixel of a frame lies in its neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...filter.bands import in_bands
from ...monitor import Monitor
from . import flow
from .sampling import Planes, halved
from .sheet import Sheet

# In pixels. Rounding leaves less than this in the vectors of what stands still.
_NO_MOTION = 1e-3
# Noise changes the mean of a guide over 8 x 8 pixels by less than this.
_GUIDE_NOISE = 0.1


def follow(own: Sheet, chain: Sequence[Sheet], monitor: Monitor) -> Iterator[Planes]:
    """For each of the frames on one side, going outwards: every pixel's place (x, y) in it.

    The same array is filled again for each.
    """
    height, width = own.size
    places = np.empty((2, height, width), np.float32)
    places[0], places[1] = np.arange(width), np.arange(height)[:, None]
    for start, end in zip([own, *chain], chain, strict=False):
        if step := _step(start, end, monitor):
            _advance(places, *step, own.denoised.threads)
        yield places


def _step(start: Sheet, end: Sheet, monitor: Monitor) -> tuple[Planes, int] | None:
    """A motion for each pixel of `start`, and how many times it is made on the way to `end`."""
    if start.vectors is not None:
        # Blender's X and Y point to the previous frame, and Z and W away from the next.
        frames = start.number - end.number
        return start.vectors[:2] if frames > 0 else start.vectors[2:], frames
    if not flow.is_installed():
        if start.has_vector_pass and _look_alike(start, end):
            return None
        monitor.warn(
            "There are no motion vectors, so only what stands still is steadied. Render the "
            "Vector pass without motion blur, or install Quell's extra [flow] to estimate motion."
        )
        return None
    if end.number not in start.flows:
        start.flows[end.number] = flow.estimate(start, end)
    return start.flows[end.number], 1


def _look_alike(one: Sheet, other: Sheet) -> bool:
    if not (one.guides and other.guides):
        return False
    pairs = zip(one.guides.inside, other.guides.inside, strict=False)
    return all(np.abs(halved(halved(halved(a - b)))).max() < _GUIDE_NOISE for a, b in pairs)


def _advance(places: Planes, motion: Planes, times: int, threads: int) -> None:
    _, height, width = places.shape

    def work(rows: slice) -> None:
        x, y = np.rint(places[:, rows])
        nearest = y.clip(0, height - 1).astype(np.intp), x.clip(0, width - 1).astype(np.intp)
        for place, plane in zip(places[:, rows], motion, strict=True):
            step = plane[nearest]
            place += times * step.clip(-1e6, 1e6) * (np.abs(step) > _NO_MOTION)

    in_bands(work, (height, width), threads)
