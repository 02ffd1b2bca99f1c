"""Filtering Cryptomatte down: coverage is summed for each ID, and the IDs are ranked again."""

from collections.abc import Sequence

import numpy as np

from ..backends.protocol import Image
from ..filter.arrays import Array
from ..filter.bands import in_bands
from ..filter.pixel_filter import PixelFilter


def filter_ranks(passes: Sequence[Array], pixel_filter: PixelFilter) -> Image:
    """Filter all passes of one matte down, and return them as the channels of one image.

    The channels alternate between ID and coverage, with the largest coverage first.
    """
    rows, columns = (pixel_filter.taps(passes[0], axis) for axis in (0, 1))
    result = np.empty(
        (rows.shape[1], columns.shape[1], sum(each.shape[2] for each in passes)), np.float32
    )
    weights = np.array(pixel_filter.weights, np.float32)

    def work(band: slice) -> None:
        taken = np.concatenate([each[rows[:, band]] for each in passes], -1, dtype=np.float32)
        between = _merged(np.moveaxis(taken, 0, 2), weights)
        result[band] = _merged(between[:, columns.T], weights)

    in_bands(work, (len(result), result.shape[1] * len(weights)), pixel_filter.threads)
    return result


def _merged(taps: Image, weights: Image) -> Image:
    """Merge each pixel's taps, by summing the weighted coverage of each ID and ranking the IDs.

    `taps` is height x width x taps x channels, and the result is height x width x channels.
    """
    result: Image = taps[:, :, 0].copy()
    mixed = (taps != taps[:, :, :1]).any(axis=(2, 3))
    if not mixed.any():
        return result
    pairs = taps[mixed]
    # IDs are hashes, so their bits are compared.
    ids = pairs.view(np.uint32)[..., ::2].reshape(len(pairs), -1)
    coverage = (pairs[..., 1::2] * weights[:, None]).reshape(ids.shape)
    order = ids.argsort(axis=1)
    ids, coverage = (np.take_along_axis(each, order, 1) for each in (ids, coverage))
    starts = np.flatnonzero(np.diff(ids, axis=1, prepend=~ids[:, :1]))
    totals = np.zeros(ids.shape, np.float32)
    totals.flat[starts] = np.add.reduceat(coverage.ravel(), starts)
    ranks = (-totals).argsort(axis=1, kind="stable")[:, : taps.shape[3] // 2]
    ids, totals = (np.take_along_axis(each, ranks, 1) for each in (ids, totals))
    ranked = np.stack([(ids * (totals > 0)).view(np.float32), totals], -1)
    result[mixed] = ranked.reshape(len(pairs), -1)
    return result
