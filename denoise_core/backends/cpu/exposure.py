"""The automatic exposure of an image in main memory."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL
from itertools import pairwise

import numpy as np

from ..protocol import Image
from ..reference.pixels import bin_edges, scale_from_bins
from . import abi


def measure_exposure(kernel: CDLL, color: Image, threads: int) -> float:
    rows, columns = (len(bin_edges(size)) - 1 for size in color.shape[:2])
    means, picture = np.empty((rows, columns), np.float32), abi.picture(color)

    def measure(span: tuple[int, int]) -> None:
        kernel.quell_bin_luminance(picture, rows, columns, *span, means.ctypes.data)

    parts = min(threads, -(-rows // 8))
    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(measure, pairwise(part * rows // parts for part in range(parts + 1))))
    return float(scale_from_bins(means))
