"""Spikes: lone pixels so bright that the network would smear them over hundreds of others.

They are kept from the network. Fireflies then stay out, and stars, glints and small lamps are put
back.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..backends.protocol import Image
from ..backends.reference import Reference
from ..filter.arrays import Array
from ..filter.regions import NEIGHBOURS, Indices, Mask

# A spike is at least this many times the picture's usual brightness.
# `python -m benchmarks.diagnosis` shows where harm begins.
_BRIGHT = 2000
# A spike is also `_LONE` times as bright as the second brightest pixel within `_APART` pixels, and
# a brighter spike needs a larger ratio. Real light spreads over a few pixels.
_LONE, _APART = 100, 2
# Subpixels spread a highlight's samples thinner, so there a spike must be alone within this many
# pixels of the output.
_SUBPIXELS_APART = 3
# The automatic exposure brings the picture's usual brightness to this value.
_MIDDLE_GREY = 0.18
# A spike is real if a guide differs there by this much from the pixels around it.
_MARKED = 0.02
# Surroundings that vary by less than this share have no noise, and so no fireflies.
_EVEN = 0.02
_BATCH = 400_000


@dataclass(frozen=True, eq=False)
class Spikes:
    at: tuple[Indices, Indices]
    around: tuple[Indices, Indices]
    """The rows and columns of each spike's eight neighbours."""
    ordinary: Mask
    """Which of each spike's neighbours are dim enough to stand in for it."""
    is_real: Mask

    @property
    def fireflies(self) -> int:
        return int(np.count_nonzero(~self.is_real))

    def removed(self, image: Image, top: int, *, keep_real: bool = False) -> Image:
        """Return a copy of the image with each spike replaced by a mean of its ordinary neighbours.

        A mean keeps pictures adding up that did so before. The image starts at row `top` of the
        picture. With `keep_real`, only fireflies are replaced.
        """
        result, rows = image.copy(), self.around[0] - top
        chosen = ((rows >= 0) & (rows < len(image))).all(axis=1) & ~(self.is_real & keep_real)
        chosen &= (self.at[0] >= top) & (self.at[0] < top + len(image))
        shares = self.ordinary[chosen] / self.ordinary[chosen].sum(axis=1, keepdims=True)
        means = (image[rows[chosen], self.around[1][chosen], :3] * shares[..., None]).sum(axis=1)
        result[self.at[0][chosen] - top, self.at[1][chosen], :3] = means
        return result

    @classmethod
    def joined(cls, bands: Mapping[int, "Spikes"]) -> "Spikes":
        """Join the spikes of bands, keyed by first row. A spike in two bands counts once."""
        fields = [
            (
                each.at[0] + top,
                each.at[1],
                each.around[0] + top,
                each.around[1],
                each.ordinary,
                each.is_real,
            )
            for top, each in bands.items()
        ]
        rows, columns, *rest = map(np.concatenate, zip(*fields, strict=True))
        once = np.unique(np.stack([rows, columns]), axis=1, return_index=True)[1]
        above, beside, ordinary, is_real = (each[once] for each in rest)
        return cls((rows[once], columns[once]), (above, beside), ordinary, is_real)


def find_spikes(
    color: Array, guides: Callable[[], Sequence[Array]], step: int, subpixels: int = 1
) -> Spikes | None:
    """Find the spikes in a picture, and decide which are real light and which are fireflies.

    `step` is how far apart pixels have to be for their noise to be independent.
    """
    sample = np.nan_to_num(color[:: 1 + len(color) // 256, :: 1 + len(color) // 256, :3], posinf=0)
    bright = _BRIGHT * _MIDDLE_GREY / Reference().exposure(sample.astype(np.float32))
    largest_reach = (min(color.shape[:2]) - 1) // (2 * step)
    apart = min(_SUBPIXELS_APART * subpixels, largest_reach) if subpixels > 1 else _APART
    # Most pictures have no pixel that is bright enough, and the search ends here.
    if largest_reach < _APART or float(color.max()) < bright:
        return None
    found = np.unique(np.flatnonzero(color[..., :3] > np.float32(bright)) // min(color.shape[2], 3))
    # The nearer search is quick, and leaves few pixels for the wider one.
    for reach in sorted({_APART, apart}):
        size = _BATCH // reach**2
        batches = np.split(found, range(size, len(found), size))
        found = np.concatenate([b[_are_lone(color, b, step, bright, reach)] for b in batches])
    if not len(found):
        return None
    at, around = _places(color, found, step * np.array(NEIGHBOURS))
    levels = _level(color[around])
    ordinary = levels < _level(color[at])[:, None] / _LONE
    is_even = np.ptp(np.sort(levels)[:, :-1], axis=1) <= _EVEN * np.median(levels, axis=1)
    helpers = guides()
    # A surface may be black for lack of samples, so black neighbours there do not count as even.
    for normal in helpers[1:]:
        is_even &= levels.min(axis=1).astype(bool) | ~normal[at][:, :3].any(axis=1)
    marks = [_stands_out(guide[at][:, None, :3], guide[around][..., :3]) for guide in helpers]
    return Spikes(at, around, ordinary, np.any([is_even, *marks], axis=0))


def _places(
    image: Array, found: Indices, offsets: Indices
) -> tuple[tuple[Indices, Indices], tuple[Indices, Indices]]:
    rows, columns = np.divmod(found, image.shape[1])

    def beside(own: Indices, axis: int) -> Indices:
        there, opposite = own[:, None] + offsets[:, axis], own[:, None] - offsets[:, axis]
        return np.where((there < 0) | (there >= image.shape[axis]), opposite, there)

    return (rows, columns), (beside(rows, 0), beside(columns, 1))


def _are_lone(color: Array, found: Indices, step: int, bright: float, reach: int) -> Mask:
    """Return which of the `found` pixels far outshine their surroundings.

    A pixel with other bright ones nearby is a sample of a highlight, which the network can rebuild.
    """
    near = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    at, around = _places(color, found, step * near[near.any(axis=1)])
    level, second = _level(color[at]), np.sort(_level(color[around]))[:, -2]
    # Infinite pixels have a level of 0 here, and are left for `filter/repair.py` to fill.
    return (level > bright) & (np.sqrt(level) * bright**0.5 / _LONE > second)


def _level(pixels: Array) -> Array:
    return np.nan_to_num(pixels[..., :3].astype(np.float32), posinf=0).max(axis=-1).clip(0)


def _stands_out(own: Array, around: Array) -> Mask:
    """Whether a guide differs at each spike by more than the neighbours differ among themselves."""
    usual = np.median(around, axis=1, keepdims=True)
    spread = np.median(np.abs(around - usual).max(axis=2), axis=1)
    return np.abs(own - usual).max(axis=(1, 2)) > _MARKED + 4 * spread
