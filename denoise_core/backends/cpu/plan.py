"""A network laid out for one image size: its rings of rows, its blocks and their order."""

import math
from dataclasses import dataclass
from functools import cached_property

from ...network.graph import INPUT, Network, align
from ...network.stages import Stage, fuse
from .abi import GROUP, LINE, POINTS, TILE
from .schedule import Integers, Track, order_steps, ring_rows

# A block's 36 matrices should stay in the second-level cache beside the weights that stream by.
_SCRATCH_FLOATS = 56_000
# With fewer tiles in a block, fetching the weights would take longer than multiplying by them.
_FEWEST_TILES = 24
_PIXEL_BLOCK = 256


@dataclass(frozen=True)
class RingShape:
    rows: int
    height: int
    width: int
    planes: int

    @property
    def plane_stride(self) -> int:
        # A plane has one pixel of padding on the left, and enough on the right for tiles to
        # overhang. Its length is odd, so that planes spread over the cache.
        return (1 + self.width + GROUP | 1) * LINE

    @property
    def row_stride(self) -> int:
        return self.planes * self.plane_stride

    @property
    def size(self) -> int:
        return self.rows * self.row_stride


def padded_inputs(stage: Stage) -> int:
    return sum(align(operand.weight.shape[1], LINE) for operand in stage.operands)


def _matrix_columns(stage: Stage) -> int:
    return max(padded_inputs(stage), align(len(stage.bias), LINE))


@dataclass(frozen=True)
class StripPlan:
    """The layout of a network for one strip of an image.

    `tracks` and `block_widths` have an entry for encoding the input, and then one for each stage.
    """

    network: Network
    height: int  # aligned
    width: int
    threads: int

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return fuse(self.network)

    @cached_property
    def tracks(self) -> list[Track]:
        makers = {INPUT: Track((), 0, False, self.height, slack=1)}
        for stage in self.stages:
            sources = tuple(makers[operand.tensor] for operand in stage.operands)
            height, slack = self.height >> stage.level, self._slack(stage)
            makers[stage.output] = Track(sources, stage.level, stage.pooled, height, slack)
        return list(makers.values())

    @cached_property
    def rings(self) -> dict[str, RingShape]:
        """The ring of each tensor, by name. The last stage has none: it writes into the picture."""
        rings = {}
        names = [INPUT, *(stage.output for stage in self.stages[:-1])]
        for name, track in zip(names, self.tracks, strict=False):
            shape = self.network.shapes[name]
            planes = align(shape.channels, LINE) // LINE
            size = self.height >> shape.level, self.width >> shape.level
            rings[name] = RingShape(ring_rows(track, self.tracks), *size, planes)
        return rings

    @cached_property
    def block_widths(self) -> list[int]:
        return [_PIXEL_BLOCK, *map(self._block_width, self.stages[:-1]), _PIXEL_BLOCK]

    @cached_property
    def steps(self) -> tuple[Integers, Integers]:
        widths = zip(self.tracks, self.block_widths, strict=True)
        return order_steps(self.tracks, [-(-(self.width >> t.level) // w) for t, w in widths])

    @cached_property
    def scratch_size(self) -> int:
        """The scratch memory that each thread needs, in floats."""
        widths = zip(self.stages[:-1], self.block_widths[1:], strict=False)
        slots = [width // TILE * _matrix_columns(stage) for stage, width in widths]
        # Slots: one for each point, one to work in place, and one for a point's integer inputs.
        return max([(POINTS + 2) * slot for slot in slots] + [10 * _PIXEL_BLOCK])

    @property
    def zero_row_size(self) -> int:
        return max(ring.row_stride for ring in self.rings.values())

    @property
    def arena_size(self) -> int:
        rings = sum(ring.size for ring in self.rings.values())
        return rings + self.zero_row_size + self.threads * self.scratch_size

    def _slack(self, stage: Stage) -> int:
        """Return how many rounds the other threads finish while one does a block of the stage."""
        block = self._block_width(stage) * sum(operand.weight.size for operand in stage.operands)
        return math.ceil(0.5 + (self.threads - 1) * block / (self.width * self.network.cost))

    def _block_width(self, stage: Stage) -> int:
        """Return a block width that divides the stage's row evenly, in whole groups of tiles."""
        most = max(_SCRATCH_FLOATS // POINTS // _matrix_columns(stage), _FEWEST_TILES)
        tiles = align(self.width >> stage.level, TILE) // TILE
        blocks = max(round(tiles / most), 1)
        return align(-(-tiles // blocks), GROUP) * TILE
