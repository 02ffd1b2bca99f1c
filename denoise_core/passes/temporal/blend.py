"""Averaging a frame with its neighbours, each pixel as far as they agree with it."""

import numpy as np

from ...backends.protocol import Image
from ...filter.bands import in_bands
from ...filter.regions import blur
from .sampling import Padded, Planes, doubled, half_of, halved, squared_length
from .sheet import Layer, Sheet

# A neighbour's weight is 1 / (1 + doubt + objection^2). These say how much each sign of
# disagreement adds to the two. They were fitted on the benchmark's tuning shots.
_DOUBT_PER_FRAME = 0.3
_DOUBT_PER_PIXEL = 1.0
_OBJECTION_PER_GUIDE = np.float32([30, 2, 2])[:, None, None]
_OBJECTION_PER_PATCH = {1: 3.0, 3: 3.0, 7: 10.0}
"""By the patch's radius, at half size."""

# A neighbour lies beyond a cut if the guides object this much to this share of its pixels.
_CUT_OBJECTION, _CUT_SHARE = 0.3, 0.5


class Blend:
    """A weighted mean for each of a frame's layers, to which neighbours are added in turn."""

    def __init__(self, own: Sheet) -> None:
        self._own, self._threads = own, own.draft.threads
        self._changes = {
            name: np.zeros_like(each.roots.inside) for name, each in own.layers.items()
        }
        self._weights = {name: np.ones(own.size, np.float32) for name in own.layers}

    def add(self, other: Sheet, places: Planes) -> bool:
        """Add a neighbour in which the frame's pixels lie at `places`, unless a cut parts them."""
        objection = self._objection_of_guides(other, places)
        sample = objection[::4, ::4]
        if np.count_nonzero(sample > _CUT_OBJECTION) > _CUT_SHARE * sample.size:
            return False
        doubt = _DOUBT_PER_FRAME * (abs(other.number - self._own.number) - 1)
        for name, layer in self._own.layers.items():
            if name in other.layers and len(other.layers[name].roots.inside) == len(
                layer.roots.inside
            ):
                self._add_layer(name, other.layers[name], places, doubt, objection)
        return True

    def pictures(self) -> dict[str, Image]:
        return {name: self._mean(name) for name in self._own.layers}

    def _objection_of_guides(self, other: Sheet, places: Planes) -> Image:
        """Whether the neighbour shows another surface there; infinite outside its picture."""
        objection = np.zeros(self._own.size, np.float32)
        ours, theirs = self._own.guides, other.guides
        height, width = objection.shape

        def work(rows: slice) -> None:
            if ours and theirs:
                shared = min(len(ours.inside), len(theirs.inside))
                change = (
                    _read(theirs, places, rows, cubic=False)[:shared] - ours.inside[:shared, rows]
                )
                objection[rows] = (change * change * _OBJECTION_PER_GUIDE[:shared]).sum(axis=0)
            x, y = places[:, rows]
            objection[rows][(x < -0.5) | (x > width - 0.5) | (y < -0.5) | (y > height - 0.5)] = (
                np.inf
            )

        in_bands(work, objection.shape, self._threads)
        return objection

    def _add_layer(
        self, name: str, theirs: Layer, places: Planes, doubt: float, objection: Image
    ) -> None:
        ours, size = self._own.layers[name], self._own.size
        change = np.empty_like(ours.roots.inside)
        # At half size, in units of the noise: the change's square, and the change itself.
        energy = np.empty_like(ours.noise)
        drift = np.empty((len(change), *energy.shape), np.float32)

        def compare(rows: slice) -> None:
            band = _read(theirs.roots, places, rows, cubic=True) - ours.roots.inside[:, rows]
            band *= objection[rows] < np.inf
            change[:, rows], half = band, half_of(rows)
            energy[half] = halved(squared_length(band)) / ours.noise[half]
            drift[:, half] = halved(band) / np.sqrt(ours.noise[half])

        def weigh(rows: slice) -> None:
            half = half_of(rows)
            patches = sum(
                factor * squared_length(_blurred(drift, half, radius))
                for radius, factor in _OBJECTION_PER_PATCH.items()
            )
            local = 1 + doubt + _DOUBT_PER_PIXEL * _blurred(energy[None], half, 1)[0]
            shape = objection[rows].shape
            weight = 1 / (doubled(local, shape) + (objection[rows] + doubled(patches, shape)) ** 2)
            self._changes[name][:, rows] += weight * change[:, rows]
            self._weights[name][rows] += weight

        in_bands(compare, size, self._threads)
        in_bands(weigh, size, self._threads)

    def _mean(self, name: str) -> Image:
        roots, alone = self._own.layers[name].roots.inside, self._own.draft.pictures[name]
        result = np.empty_like(alone)

        def work(rows: slice) -> None:
            own = roots[:, rows]
            change = np.maximum(self._changes[name][:, rows] / self._weights[name][rows], -own)
            result[rows] = alone[rows]
            # As a difference, so that a pixel without neighbours keeps its value to the last bit.
            for plane, gain in zip(
                np.moveaxis(result[rows], 2, 0), change * (2 * own + change), strict=False
            ):
                np.maximum(plane + gain, 0, out=plane)

        in_bands(work, alone.shape, self._threads)
        return result


def _read(planes: Padded, places: Planes, rows: slice, *, cubic: bool) -> Planes:
    _, height, width = places.shape
    x, y = places[:, rows]
    if (x == np.arange(width)).all() and (y == np.arange(height)[rows, None]).all():
        return planes.inside[:, rows]
    return planes.at(np.stack([x.clip(0, width - 1), y.clip(0, height - 1)]), cubic=cubic)


def _blurred(planes: Planes, rows: slice, radius: int) -> Planes:
    """A band of the planes, blurred together with the rows around it."""
    top = max(rows.start - radius, 0)
    inside = slice(rows.start - top, rows.stop - top)
    return np.stack([blur(plane[top : rows.stop + radius], radius)[inside] for plane in planes])
