"""When each band of rows goes through each stage, and how many rows each tensor must keep.

All stages run at once, each trailing those that feed it. Time counts in rounds: a stage at full
resolution does a band in every round, one at half resolution in every second round, and so on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...network.graph import align
from .abi import TILE, WAITS

Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Track:
    """The part of a stage that matters to the schedule."""

    sources: tuple["Track", ...]
    level: int
    pooled: bool
    height: int  # rows of the convolution, before any pooling
    slack: int  # rounds that a band is given to finish in, before anything waits for it

    @property
    def bands(self) -> Integers:
        return np.arange(align(self.height, TILE) // TILE, dtype=np.int64)

    @property
    def band_rows(self) -> int:
        """The number of rows that a band writes."""
        return TILE >> self.pooled

    @cached_property
    def delay(self) -> int:
        # A band reads one row of the band below it, so it trails its sources by a whole band.
        ready = [source.delay + source.slack + (1 << self.level) for source in self.sources]
        return max(ready, default=0)

    @cached_property
    def rounds(self) -> Integers:
        return self.delay + (self.bands << self.level)

    def rows_read(self, source: "Track") -> tuple[Integers, Integers]:
        """Return the first and the last row of a source that each band reads."""
        upsampled = source.level + source.pooled - self.level
        first, last = self.bands * TILE - 1, self.bands * TILE + TILE
        return first.clip(0) >> upsampled, last.clip(0, self.height - 1) >> upsampled


def ring_rows(track: Track, tracks: Sequence[Track]) -> int:
    """Return how many rows a ring needs, so that none is overwritten before it is read."""
    rows = 0
    for reader in _readers(track, tracks):
        written = np.searchsorted(track.rounds, reader.rounds + reader.slack) * track.band_rows
        rows = max(rows, int((written - reader.rows_read(track)[0]).max()))
    return rows


def order_steps(tracks: Sequence[Track], blocks: Sequence[int]) -> tuple[Integers, Integers]:
    """Return the kernel's `Step` table, and the starting values of its `unfinished` counters."""
    lengths = [len(track.bands) for track in tracks]
    first_counter = dict(zip(tracks, np.cumsum([0, *lengths]), strict=False))
    waits = np.zeros((sum(lengths), WAITS, 2), np.int64)
    for track in tracks:
        ranges = []
        for source in track.sources:  # A band waits until the rows that it reads are written.
            first, last = track.rows_read(source)
            ranges.append((source, first // source.band_rows, last // source.band_rows + 1))
        lost = track.bands * track.band_rows - ring_rows(track, tracks)
        # It also waits until the rows that it overwrites are read.
        for reader in _readers(track, tracks):
            first, last = reader.rows_read(track)
            ranges.append(
                (reader, last.searchsorted(lost), first.searchsorted(lost + track.band_rows))
            )
        for index, (other, start, end) in enumerate(ranges):
            waits[first_counter[track] + track.bands, index] = (
                np.stack([start, end], axis=1) + first_counter[other]
            )

    stage = np.repeat(np.arange(len(tracks)), lengths)
    band = np.concatenate([track.bands for track in tracks])
    unfinished = np.array(blocks, np.int64)[stage]
    order = np.argsort(np.concatenate([track.rounds for track in tracks]), kind="stable")
    end = np.cumsum(unfinished[order])
    columns = [stage[order], band[order], end - unfinished[order], unfinished[order], order]
    return np.column_stack([*columns, waits[order].reshape(len(order), -1)]), unfinished


def _readers(track: Track, tracks: Sequence[Track]) -> list[Track]:
    return [reader for reader in tracks if track in reader.sources]
