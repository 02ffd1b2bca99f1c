"""Averaging a frame with its neighbours, each pixel as far as they agree with it."""

import numpy as np

from ...backends.protocol import Image
from ...filter.bands import in_bands
from ...filter.regions import Mask, blur
from .light import borrowed_gain
from .sampling import Padded, Planes, doubled, half_of, halved, squared_length
from .sheet import Layer, Sheet

# A neighbour's weight is 1 / (1 + doubt + objection^2). These say how much each sign of
# disagreement adds to the two. They were fitted on the benchmark's tuning shots.
_DOUBT_PER_FRAME_OF_MOTION = np.float32(0.4)
_DOUBT_PER_DIFFERENCE = 3.0
_OBJECTION_PER_GUIDE = np.array([100, 8, 8], np.float32)[:, None, None]
_OBJECTION_PER_PATCH = {1: 4, 3: 4}
"""By the patch's radius, at half size."""

# A neighbour lies beyond a cut if the guides object this much to this share of its pixels.
_CUT_OBJECTION, _CUT_SHARE = 1.1, 0.5


class Blend:
    """A weighted mean for each of a frame's layers, to which neighbours are added in turn."""

    def __init__(self, own: Sheet) -> None:
        self._own, self._threads = own, own.denoised.threads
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
        doubt = _DOUBT_PER_FRAME_OF_MOTION * abs(other.number - self._own.number)
        for name, theirs in other.layers.items():
            if name in self._changes and len(theirs.roots.inside) == len(self._changes[name]):
                self._add_layer(name, theirs, places, doubt, objection)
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
        self, name: str, theirs: Layer, places: Planes, doubt: np.float32, objection: Image
    ) -> None:
        ours, size = self._own.layers[name], self._own.size
        change = np.empty_like(ours.roots.inside)
        # At half size, in units of the slack: the change's square, and the change itself.
        energy = np.empty_like(ours.slack)
        drift = np.empty((len(change), *energy.shape), np.float32)

        def compare(rows: slice) -> None:
            band = _read(theirs.roots, places, rows, cubic=True) - ours.roots.inside[:, rows]
            band *= objection[rows] < np.inf
            change[:, rows], half = band, half_of(rows)
            energy[half] = halved(squared_length(band)) / ours.slack[half]
            drift[:, half] = halved(band) / np.sqrt(ours.slack[half])

        def weigh(rows: slice) -> None:
            half = half_of(rows)
            patches = np.zeros_like(energy[half])
            for radius, factor in _OBJECTION_PER_PATCH.items():
                patches += factor * squared_length(_blurred(drift, half, radius))
            local = 1 + _DOUBT_PER_DIFFERENCE * _blurred(energy[None], half, 1)[0]
            shape = objection[rows].shape
            doubts = doubled(local, shape) + doubt * _moved(places, rows)
            weight = 1 / (doubts + (objection[rows] + doubled(patches, shape)) ** 2)
            self._changes[name][:, rows] += weight * change[:, rows]
            self._weights[name][rows] += weight

        in_bands(compare, size, self._threads)
        in_bands(weigh, size, self._threads)

    def _mean(self, name: str) -> Image:
        layer, alone = self._own.layers[name], self._own.denoised.pictures[name]
        roots, changes, weights = layer.roots.inside, self._changes[name], self._weights[name]
        result = np.empty_like(alone)
        # At half size: what the neighbours change, and as much of the frame as they replace.
        changed, replaced = np.empty((2, len(roots), *layer.noise.shape), np.float32)

        def measure(rows: slice) -> None:
            changed[:, half_of(rows)] = halved(changes[:, rows] / weights[rows])
            replaced[:, half_of(rows)] = halved(roots[:, rows] * (1 - 1 / weights[rows]))

        def mix(rows: slice) -> None:
            result[rows], weight = alone[rows], weights[rows]
            for channel, own in enumerate(roots[:, rows]):
                borrowed = doubled(gains[channel, half_of(rows)], own.shape) * own * (weight - 1)
                change = np.maximum((changes[channel, rows] - borrowed) / weight, -own)
                # As a difference, so that a pixel without neighbours keeps every bit.
                plane = result[rows, :, channel]
                np.maximum(plane + change * (2 * own + change), 0, out=plane)

        in_bands(measure, alone.shape, self._threads)
        gains = borrowed_gain(changed, replaced, layer.noise)
        in_bands(mix, alone.shape, self._threads)
        return result


def _moved(places: Planes, rows: slice) -> Mask:
    _, height, width = places.shape
    x, y = places[:, rows]
    return (x != np.arange(width, dtype=x.dtype)) | (
        y != np.arange(height, dtype=y.dtype)[rows, None]
    )


def _read(planes: Padded, places: Planes, rows: slice, *, cubic: bool) -> Planes:
    if not _moved(places, rows).any():
        return planes.inside[:, rows]
    _, height, width = places.shape
    x, y = places[:, rows]
    return planes.at(np.stack([x.clip(0, width - 1), y.clip(0, height - 1)]), cubic=cubic)


def _blurred(planes: Planes, rows: slice, radius: int) -> Planes:
    """A band of the planes, blurred together with the rows around it."""
    top = max(rows.start - radius, 0)
    inside = slice(rows.start - top, rows.stop - top)
    return np.stack([blur(plane[top : rows.stop + radius], radius)[inside] for plane in planes])
