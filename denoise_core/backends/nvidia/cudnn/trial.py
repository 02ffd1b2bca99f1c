"""Checking that a cuDNN engine computes its convolution, on made-up tensors of the real size.

The picture would not show a fault, since ReLU and the decoding turn a NaN into black.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..runtime.device import CudaDevice, GpuWork
from .operations import Convolution, Role

Values = NDArray[np.float32]

# The size of each patch that is checked. Two rows cover both phases of a transposed convolution,
# and engines work on up to 256 pixels at once.
_ROWS, _COLUMNS = 2, 256
# The error allowed, as a share of the largest sum. Rounding to half precision gives a tenth of
# this, and a lost term several times as much.
_TOLERANCE = 5e-3


def computes_right(
    device: CudaDevice,
    work: GpuWork,
    convolution: Convolution,
    size: tuple[int, int],
    addresses: Mapping[Role, int],
) -> bool:
    """Run the work on noise, and compare it with NumPy's result in two corners and the middle.

    This overwrites all of the convolution's tensors but its weights and bias.
    """
    shapes = convolution.shapes(*size)

    def read(role: Role, rows: range | None = None) -> Values:
        """Download rows of a tensor, with zeros for those that lie outside it."""
        count, *row = shapes[role]
        rows, row_bytes = rows or range(count), 2 * int(np.prod(row))
        first, end = max(rows.start, 0), min(rows.stop, count)
        stored = device.fetch(addresses[role] + first * row_bytes, (end - first) * row_bytes)
        values = stored.view(np.float16).reshape(-1, *row).astype(np.float32)
        return np.pad(values, [(first - rows.start, rows.stop - end), *[(0, 0)] * len(row)])

    for role in addresses.keys() & {Role.SOURCE, Role.ADDEND, Role.TARGET}:
        pattern = np.full(4096, np.nan, np.float16) if role == Role.TARGET else _noise()
        device.fill(addresses[role], 2 * int(np.prod(shapes[role])), pattern.view(np.uint8))
    work()
    weights, step = read(Role.WEIGHTS), 2 if convolution.doubles else 1
    bias = read(Role.BIAS) if convolution.activates else 0
    for share in (0, 0.5, 1):
        top, left = (
            2 * int(share * max(a - b, 0) / 2) for a, b in zip(size, (_ROWS, _COLUMNS), strict=True)
        )
        rows, columns = range(top, min(top + _ROWS, size[0])), slice(left, left + _COLUMNS)
        source = read(Role.SOURCE, range(top // step - 1, rows.stop // step + 1))
        source = np.pad(source, [(0, 0), (1, 1), (0, 0)])[
            :, left // step : columns.stop // step + 2
        ]
        sums = (_transposed if convolution.doubles else _forward)(source, weights) + bias
        if convolution.adds:
            sums += read(Role.ADDEND, rows)[:, columns]
        expected = np.maximum(sums, 0) if convolution.activates else sums
        errors = np.abs(read(Role.TARGET, rows)[:, columns] - expected)
        if not (errors <= _TOLERANCE * np.abs(sums).max()).all():
            return False
    return True


@cache
def _noise() -> NDArray[np.float16]:
    # Its length is a prime, so that no two rows or pixels nearby are alike.
    return np.random.default_rng(0).uniform(-1, 1, 65521).astype(np.float16)


def _forward(source: Values, weights: Values) -> Values:
    """Convolve a source with a margin of one pixel. Weights are outputs x taps x taps x inputs."""
    (height, width), taps = (side - 2 for side in source.shape[:2]), weights.shape[1]
    start = 1 - taps // 2
    terms = (
        source[start + y :, start + x :][:height, :width] @ weights[:, y, x].T
        for y, x in np.ndindex(taps, taps)
    )
    return np.sum(list(terms), axis=0)


def _transposed(source: Values, weights: Values) -> Values:
    """Compute a transposed convolution: each pixel adds to the 4x4 outputs around its own 2x2.

    The weights are inputs x 4 x 4 x outputs.
    """
    height, width = (2 * side for side in source.shape[:2])
    sums = np.zeros((height + 2, width + 2, weights.shape[3]), np.float32)
    for y, x in np.ndindex(4, 4):
        sums[y : y + height : 2, x : x + width : 2] += source @ weights[:, y, x]
    return sums[3:-3, 3:-3]
