"""A network as a GPU runs it: steps over named buffers, for an image of any size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ....network.graph import ALIGNMENT, Shape, align
from ...protocol import DeviceError
from .device import CudaDevice, GpuWork
from .kernels import Kernel

JOB, WORKSPACE, NOTHING = ":job", ":workspace", ":nothing"
"""Buffers that every schedule has: the `Job` of pixels.cuh, scratch memory, and a null pointer."""

BUFFER_ALIGNMENT = 256
_JOB_BYTES = BUFFER_ALIGNMENT
_HALF_BYTES = 2


@dataclass(frozen=True)
class Placement:
    """An aligned image size, and where the buffers lie for it."""

    height: int
    width: int
    addresses: Mapping[str, int]


class GpuStep(Protocol):
    @property
    def buffers(self) -> tuple[str, ...]:
        """The names of all buffers that the step reads or writes."""

    def bind(self, device: CudaDevice, placement: Placement) -> GpuWork: ...


@dataclass(frozen=True)
class Launch:
    """A step that launches a kernel, with its buffers and then its level's height and width."""

    kernel: Kernel
    buffers: tuple[str, ...]
    level: int
    grid: Callable[[int, int], tuple[int, ...]]
    threads: int

    def bind(self, device: CudaDevice, placement: Placement) -> GpuWork:
        size = placement.height >> self.level, placement.width >> self.level
        pointers = [np.uint64(placement.addresses[name]) for name in self.buffers]
        arguments = (*pointers, *map(np.int32, size))
        return partial(device.launch, self.kernel, self.grid(*size), self.threads, arguments)


@dataclass(eq=False)
class Schedule:
    """The steps, tensors and constants of one network.

    A back end fills it in, and must not change it after its memory has first been worked out.
    """

    workspace: int = 0
    workspace_per_block: int = 0  # further bytes of workspace for each block of pixels
    steps: list[GpuStep] = field(default_factory=list)
    tensors: dict[str, Shape] = field(default_factory=dict)  # in half floats, channels padded
    constants: bytearray = field(default_factory=bytearray)
    _constant_offsets: dict[str, int] = field(default_factory=dict)

    def add_constant(self, values: NDArray[Any], dtype: type[np.floating[Any]]) -> str:
        """Store the values in C order, and return their buffer's name."""
        if np.abs(values).max() > np.finfo(dtype).max:
            raise DeviceError("These weights are too large for half precision. Use backend=cpu.")
        name = f":constant{len(self._constant_offsets)}"
        self._constant_offsets[name] = len(self.constants)
        self.constants += values.astype(dtype).tobytes()
        self.constants += bytes(-len(self.constants) % BUFFER_ALIGNMENT)
        return name

    def arena_bytes(self, height: int, width: int) -> int:
        """Return the bytes that everything but the constants takes at this image size."""
        extent = max(span.stop for span in self._spans.values())
        return self._tensors_offset(height, width) + extent * _blocks(height, width)

    def largest_tensor_bytes(self, height: int, width: int) -> int:
        return max(map(len, self._spans.values())) * _blocks(height, width)

    def place(self, height: int, width: int, arena: int, constants: int) -> Placement:
        tensors, blocks = arena + self._tensors_offset(height, width), _blocks(height, width)
        addresses = {JOB: arena, WORKSPACE: arena + _JOB_BYTES, NOTHING: 0}
        addresses |= {name: tensors + span.start * blocks for name, span in self._spans.items()}
        addresses |= {name: constants + offset for name, offset in self._constant_offsets.items()}
        return Placement(align(height), align(width), addresses)

    def _tensors_offset(self, height: int, width: int) -> int:
        growing = align(self.workspace_per_block * _blocks(height, width), BUFFER_ALIGNMENT)
        return _JOB_BYTES + self.workspace + growing

    @cached_property
    def _spans(self) -> dict[str, range]:
        """Each tensor's range of bytes, for one block of pixels.

        Tensors that are never in use at the same time may overlap.
        """
        lives = {}
        for name in self.tensors:
            uses = [index for index, step in enumerate(self.steps) if name in step.buffers]
            lives[name] = set(range(uses[0], uses[-1] + 1))
        sizes = {
            name: align(
                _HALF_BYTES * shape.channels * (ALIGNMENT >> shape.level) ** 2, BUFFER_ALIGNMENT
            )
            for name, shape in self.tensors.items()
        }
        spans: dict[str, range] = {}
        for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
            start = 0
            taken = [span for other, span in spans.items() if lives[other] & lives[name]]
            for span in sorted(taken, key=lambda span: span.start):
                if span.start < start + sizes[name]:
                    start = max(start, span.stop)
            spans[name] = range(start, start + sizes[name])
        return spans


def _blocks(height: int, width: int) -> int:
    return align(height) * align(width) // ALIGNMENT**2
