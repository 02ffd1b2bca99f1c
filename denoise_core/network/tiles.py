"""Cutting an image into overlapping tiles that fit a memory budget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

from .graph import ALIGNMENT, align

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

    @cached_property
    def longest(self) -> int:
        return max(int(read.stop - read.start) for read, _ in self.spans())

    @cached_property
    def total(self) -> int:
        return sum(int(read.stop - read.start) for read, _ in self.spans())

    def _clipped(self, start: int, margin: int) -> slice:
        return slice(max(start - margin, 0), min(start + self.step + margin, self.size))


# Cached, since on a GPU working out the cuts for each frame would take as long as the network.
@lru_cache
def _cuts(size: int, overlap: int) -> list[_Cut]:
    """List the ways to cut a side evenly: first uncut, then into ever shorter pieces."""
    cuts = [_Cut(size, size, overlap)]
    counts = range(2, size // _SMALLEST_STEP + 1)
    for step in dict.fromkeys(align(-(-size // count)) for count in counts):
        cut = _Cut(size, step, overlap)
        if cut.longest < cuts[-1].longest:
            cuts.append(cut)
    return cuts


def smallest_tile(height: int, width: int, overlap: int) -> tuple[int, int]:
    return _cuts(height, overlap)[-1].longest, _cuts(width, overlap)[-1].longest


def plan_tiles(
    height: int, width: int, overlap: int, fits: Callable[[int, int], bool]
) -> list[Tile]:
    """Return the tiling that repeats the least work, among those whose tiles pass `fits`.

    The caller must make sure that `smallest_tile` fits.
    """
    if fits(height, width):
        return _grid(_cuts(height, overlap)[0], _cuts(width, overlap)[0])
    pairs = sorted(
        product(_cuts(height, overlap), _cuts(width, overlap)),
        key=lambda pair: pair[0].total * pair[1].total,
    )
    return next(_grid(*pair) for pair in pairs if fits(pair[0].longest, pair[1].longest))


def _grid(rows: _Cut, columns: _Cut) -> list[Tile]:
    return [
        Tile((read_rows, read_columns), (write_rows, write_columns))
        for (read_rows, write_rows), (read_columns, write_columns) in product(
            rows.spans(), columns.spans()
        )
    ]
