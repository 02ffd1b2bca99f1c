"""Binding a plan to memory: the structures that the kernel works from."""

from collections.abc import Sequence
from ctypes import Array, addressof
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...network.graph import INPUT, Network, align
from ...network.stages import Stage, fuse
from ..protocol import Encoding, Image
from . import abi
from .plan import StripPlan, padded_inputs


def aligned_zeros(size: int) -> Image:
    """Return `size` floats of zero that start on a cache line."""
    # Unlike `zeros` in NumPy 1, `full` asks for huge pages, which make a small network faster.
    raw = np.full(size + abi.LINE, 0, np.float32)
    start = -(raw.ctypes.data // raw.itemsize) % abi.LINE
    return raw[start : start + size]


def _products(stage: Stage, products: int) -> int:
    """Return the number format that a stage multiplies in.

    The first layer and the coarsest ones always use floats: they are cheap, and errors grow most
    there.
    """
    return abi.FLOATS if stage.operands[0].tensor == INPUT or stage.level >= 3 else products


def _packed_size(stage: Stage, products: int) -> int:
    rows = padded_inputs(stage)
    rows = rows if _products(stage, products) == abi.FLOATS else 1 + rows // 2
    return abi.POINTS * rows * align(len(stage.bias), abi.LINE)


def _kind(stage: Stage) -> int:
    first, *others = stage.operands
    lone_image = first.tensor == INPUT and first.weight.shape[1] == 3 and not others
    return abi.BEGIN if lone_image and not stage.pooled else abi.CONVOLVE


class Weights:
    """The memory for a network's weights in the kernel's layout. The first job fills it."""

    def __init__(self, network: Network, products: int) -> None:
        stages, self.products = fuse(network), products
        ends = np.cumsum([_packed_size(stage, products) for stage in stages])
        self.packed = np.split(aligned_zeros(ends[-1]), ends[:-1])
        self.biases = [np.pad(stage.bias, (0, -len(stage.bias) % abi.LINE)) for stage in stages]
        self.filled = False

    @staticmethod
    def bytes_for(network: Network, products: int) -> int:
        return 4 * sum(_packed_size(stage, products) for stage in fuse(network))


class Execution:
    """One run of a plan. It keeps alive all the memory that its structures point to."""

    def __init__(self, plan: StripPlan, weights: Weights, arena: Image, pixels: abi.Pixels) -> None:
        self.buffers: list[NDArray[Any]] = []
        self._free = arena
        steps, unfinished = plan.steps
        self.stages = self._stages(plan, weights)
        self.ticks = np.zeros((plan.threads, align(len(self.stages), abi.LINE)), np.int64)
        self.workers = [
            abi.Worker(self._keep(self._take(plan.scratch_size)), self._keep(ticks), number)
            for number, ticks in enumerate(self.ticks)
        ]
        taken = np.zeros(unfinished.sum(), np.uint8)
        tables = self._keep(steps), self._keep(unfinished.copy()), self._keep(taken)
        self.shared = abi.Job(addressof(self.stages), *tables, len(steps), plan.threads, pixels)

    def _stages(self, plan: StripPlan, weights: Weights) -> Array[abi.Stage]:
        rings = self._rings(plan)
        stages = (abi.Stage * len(plan.tracks))()
        stages[0].output = rings[INPUT]
        for bound, track, block_width in zip(stages, plan.tracks, plan.block_widths, strict=True):
            bound.width, bound.block_width = plan.width >> track.level, block_width
        parts = zip(stages[1:], plan.stages, weights.packed, weights.biases, strict=True)
        for bound, stage, packed, bias in parts:
            bound.kind = _kind(stage) if stage.output in rings else abi.FINISH
            bound.products = _products(stage, weights.products)
            bound.output = rings.get(stage.output, abi.Ring())
            bound.packed, bound.bias = self._keep(packed), self._keep(bias)
            bound.outputs, bound.pooled = len(stage.bias), stage.pooled
            bound.operand_count = len(stage.operands)
            for index, operand in enumerate(stage.operands):
                weight = (
                    None if weights.filled else self._keep(np.ascontiguousarray(operand.weight))
                )
                bound.operands[index] = abi.Operand(
                    rings[operand.tensor], weight, operand.weight.shape[1], operand.upsampled
                )
        return stages

    def _rings(self, plan: StripPlan) -> dict[str, abi.Ring]:
        zero_row = self._take(plan.zero_row_size)
        zero_row[:] = 0
        zeros, rings = self._keep(zero_row), {}
        for name, ring in plan.rings.items():
            pixels = self._take(ring.size).reshape(ring.rows, ring.planes, -1, abi.LINE)
            pixels[:, :, 0] = pixels[:, :, 1 + ring.width :] = 0
            layout = ring.rows, ring.row_stride, ring.plane_stride
            size = ring.height, ring.width, ring.planes
            rings[name] = abi.Ring(self._keep(pixels), zeros, *layout, *size)
        return rings

    def _take(self, size: int) -> Image:
        taken, self._free = self._free[:size], self._free[size:]
        return taken

    def _keep(self, array: NDArray[Any]) -> int:
        self.buffers.append(array)
        return array.ctypes.data


def describe_pixels(
    encoding: Encoding, sources: Sequence[Image], target: Image, origin: tuple[int, int]
) -> abi.Pixels:
    pictures = tuple(map(abi.picture, sources))
    curve = encoding.transfer, encoding.hdr, encoding.signed, encoding.scale
    return abi.Pixels(pictures, abi.picture(target), len(sources), *origin, *curve)
