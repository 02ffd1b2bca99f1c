"""Reading planes of pixels between their pixels, and at half their size."""

import numpy as np

from ...backends.protocol import Image

Planes = Image
"""Channels x height x width. NumPy is several times faster on these than on interleaved pixels."""

# Keys' parameter. A little sharper than Catmull-Rom, for the pixel filter leaves some aliasing.
_SHARPNESS = -0.6


class Padded:
    """Planes with the border that the cubic filter reaches into."""

    def __init__(self, channels: int, height: int, width: int) -> None:
        self._all = np.empty((channels, height + 3, width + 3), np.float32)
        self.inside: Planes = self._all[:, 1:-2, 1:-2]

    def fill_border(self) -> None:
        self._all[:, :1], self._all[:, -2:] = self._all[:, 1:2], self._all[:, -3:-2]
        self._all[..., :1], self._all[..., -2:] = self._all[..., 1:2], self._all[..., -3:-2]

    def detail(self, rows: slice) -> Planes:
        """A band of the planes, less the mean of each pixel's four neighbours."""
        band = self._all[:, rows.start : rows.stop + 2, :-1]
        around = band[:, :-2, 1:-1] + band[:, 2:, 1:-1] + band[:, 1:-1, :-2] + band[:, 1:-1, 2:]
        return self.inside[:, rows] - around / 4

    def at(self, places: Planes, *, cubic: bool) -> Planes:
        """The values at places (x, y) inside the picture."""
        corners = np.floor(places)
        weights = _cubic(places - corners) if cubic else _linear(places - corners)
        stride, flat = self._all.shape[2], self._all.reshape(len(self._all), -1)
        x, y = corners.astype(np.intp)
        first = y * stride + x + (0 if cubic else stride + 1)
        result = np.zeros((len(flat), *first.shape), np.float32)
        row, tap = np.empty_like(result), np.empty_like(result)
        for down, (_, vertical) in enumerate(weights):
            for right, (horizontal, _) in enumerate(weights):
                target = tap if right else row
                flat.take(first + (down * stride + right), axis=1, out=target, mode="clip")
                target *= horizontal
                if right:
                    row += tap
            row *= vertical
            result += row
        return result


def _linear(after: Planes) -> list[Planes]:
    return [1 - after, after]


def _cubic(after: Planes) -> list[Planes]:
    before = 1 - after
    outer = _SHARPNESS * after * before
    first, last = outer * before, outer * after
    step = after * after * (3 - 2 * after)
    return [first, 1 - step - last, step - first, last]


def halved(planes: Planes) -> Planes:
    """The mean of each two by two pixels."""
    *others, height, width = planes.shape
    if height % 2 or width % 2:
        planes = np.pad(planes, [*[(0, 0)] * len(others), (0, height % 2), (0, width % 2)], "edge")
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def doubled(plane: Image, size: tuple[int, ...]) -> Image:
    return plane.repeat(2, axis=1).repeat(2, axis=0)[: size[0], : size[1]]


def half_of(rows: slice) -> slice:
    return slice(rows.start // 2, (rows.stop + 1) // 2)


def squared_length(planes: Planes) -> Image:
    return np.einsum("cij,cij->ij", planes, planes)
