"""Cutting an image into overlapping tiles that fit a memory budget."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from ..network.graph import ALIGNMENT, align

# Below this many useful pixels a side, nearly all the time would go into the overlap.
_SMALLEST_STEP = 4 * ALIGNMENT


@dataclass(frozen=True)
class Tile:
    read: tuple[slice, slice]
    write: tuple[slice, slice]

    @property
    def origin(self) -> tuple[int, int]:
        """Where the written part starts inside the part that is read."""
        return self.write[0].start - self.read[0].start, self.write[1].start - self.read[1].start

    @property
    def area(self) -> int:
        rows, columns = self.read
        return int((rows.stop - rows.start) * (columns.stop - columns.start))


@dataclass(frozen=True)
class _Cut:
    """One side of the image, cut every `step` pixels."""

    size: int
    step: int
    overlap: int

    def spans(self) -> list[tuple[slice, slice]]:
        return [
            (self._clipped(start, self.overlap), self._clipped(start, 0))
            for start in range(0, self.size, self.step)
        ]

    def lengths(self) -> list[int]:
        return [read.stop - read.start for read, _ in self.spans()]

    def _clipped(self, start: int, margin: int) -> slice:
        return slice(max(start - margin, 0), min(start + self.step + margin, self.size))


def _cuts(size: int, overlap: int) -> Iterator[_Cut]:
    """The even ways to cut a side, from none to the finest."""
    counts = range(1, max(size // _SMALLEST_STEP, 1) + 1)
    for step in dict.fromkeys(align(-(-size // count)) for count in counts):
        yield _Cut(size, step, overlap)


def smallest_tile(height: int, width: int, overlap: int) -> tuple[int, int]:
    rows, columns = (
        min(max(cut.lengths()) for cut in _cuts(size, overlap)) for size in (height, width)
    )
    return rows, columns


def plan_tiles(
    height: int, width: int, overlap: int, fits: Callable[[int, int], bool]
) -> list[Tile]:
    """The tiling that repeats the least work, or no tiles if even the smallest does not fit."""
    if fits(height, width):
        return _grid(_Cut(height, height, overlap), _Cut(width, width, overlap))
    candidates = []
    row_cuts = _cuts(height, overlap)
    rows = next(row_cuts)
    # Wider tiles can only be lower, so one walk along both lists visits every best pair.
    for columns in reversed(list(_cuts(width, overlap))):
        try:
            while not fits(max(rows.lengths()), max(columns.lengths())):
                rows = next(row_cuts)
        except StopIteration:
            break
        candidates.append((rows, columns))
    if not candidates:
        return []
    return _grid(*min(candidates, key=lambda pair: sum(pair[0].lengths()) * sum(pair[1].lengths())))


def _grid(rows: _Cut, columns: _Cut) -> list[Tile]:
    return [
        Tile((read_rows, read_columns), (write_rows, write_columns))
        for (read_rows, write_rows), (read_columns, write_columns) in product(
            rows.spans(), columns.spans()
        )
    ]
