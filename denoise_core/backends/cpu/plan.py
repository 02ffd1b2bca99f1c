"""A network laid out for one image size: its rings of rows, its blocks and their order."""

from dataclasses import dataclass
from functools import cached_property

from ...network.graph import INPUT, Network, align
from ...network.stages import Stage, fuse
from .abi import GROUP, LINE, POINTS, TILE
from .schedule import Integers, Track, order_steps, ring_rows

import os
# A block's 36 matrices should stay in the second-level cache beside the weights that stream by.
_SCRATCH_FLOATS = int(os.environ.get("QS", 56_000))
_FEWEST_TILES = int(os.environ.get("QF", 24))
_PIXEL_BLOCK = 256


@dataclass(frozen=True)
class RingShape:
    rows: int
    height: int
    width: int
    channels: int

    @property
    def row_stride(self) -> int:
        # One pixel to the left; to the right, an overhanging tile and a vector read across the end.
        return align((1 + self.width + TILE + 1) * self.channels + LINE, LINE)

    @property
    def size(self) -> int:
        return self.rows * self.row_stride


def padded_inputs(stage: Stage) -> int:
    return sum(align(operand.weight.shape[1], LINE) for operand in stage.operands)


def _matrix_columns(stage: Stage) -> int:
    return max(padded_inputs(stage), align(len(stage.bias), LINE))


@dataclass(frozen=True)
class Plan:
    """Its lists have an entry for the encoding of the input, and then one for each stage."""

    network: Network
    height: int  # aligned
    width: int
    threads: int

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return fuse(self.network)

    @cached_property
    def tracks(self) -> list[Track]:
        makers = {INPUT: Track((), 0, False, self.height, self._slack(0))}
        for stage in self.stages:
            sources = tuple(makers[operand.tensor] for operand in stage.operands)
            height, slack = self.height >> stage.level, self._slack(stage.level)
            makers[stage.output] = Track(sources, stage.level, stage.pooled, height, slack)
        return list(makers.values())

    @cached_property
    def rings(self) -> dict[str, RingShape]:
        """By tensor. The last stage writes straight into the picture, so it has none."""
        rings = {}
        names = [INPUT, *(stage.output for stage in self.stages[:-1])]
        for name, track in zip(names, self.tracks, strict=False):
            shape = self.network.shapes[name]
            channels = shape.channels if name == INPUT else align(shape.channels, LINE)
            size = self.height >> shape.level, self.width >> shape.level
            rings[name] = RingShape(ring_rows(track, self.tracks), *size, channels)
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
        """In floats, for each thread."""
        widths = zip(self.stages[:-1], self.block_widths[1:], strict=False)
        slots = [width // TILE * _matrix_columns(stage) + LINE for stage, width in widths]
        return max([(POINTS + 1) * slot for slot in slots] + [4 * _PIXEL_BLOCK])

    @property
    def zero_row_size(self) -> int:
        return max(ring.row_stride for ring in self.rings.values())

    @property
    def arena_size(self) -> int:
        rings = sum(ring.size for ring in self.rings.values())
        return rings + self.zero_row_size + self.threads * self.scratch_size

    def _slack(self, level: int) -> int:
        return 1

    def _block_width(self, stage: Stage) -> int:
        """Blocks of one size that divide the row, in whole groups of tiles."""
        most = max(_SCRATCH_FLOATS // POINTS // _matrix_columns(stage), _FEWEST_TILES)
        tiles = align(self.width >> stage.level, TILE) // TILE
        blocks = max(round(tiles / most), 1)
        return align(-(-tiles // blocks), GROUP) * TILE
