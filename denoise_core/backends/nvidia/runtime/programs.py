"""Schedules bound to an image size and to memory, and replayed as CUDA graphs."""

from typing import Any

import numpy as np

from ....network.graph import align
from .device import CudaDevice, GpuWork
from .schedule import JOB, Launch, Placement, Schedule

CONSTANTS_BYTES = 32_000_000
"""The GPU memory for the weights of the networks in use: enough for three large ones."""

# Enough programs for three networks over tiles of nine sizes.
_MAX_PROGRAMS = 32


class Program:
    """A schedule bound to one image size and to memory, ready to run.

    It finds its images through the job in device memory, so one CUDA graph serves every frame.
    """

    def __init__(self, device: CudaDevice, schedule: Schedule, placement: Placement) -> None:
        device.load(step.kernel for step in schedule.steps if isinstance(step, Launch))
        self.job_address = placement.addresses[JOB]
        self._device = device
        self._steps = [step.bind(device, placement) for step in schedule.steps]
        self._has_run = False
        self._replay: GpuWork | None = None

    def run(self) -> None:
        # The first run is direct: libraries load code on first use, which must not be captured.
        if self._has_run and self._replay is None:
            self._replay = self._device.capture(self._queue_steps)
        (self._replay or self._queue_steps)()
        self._has_run = True

    def _queue_steps(self) -> None:
        for step in self._steps:
            step()


class Programs:
    """The recent programs, and the memory that they point into. They share one arena."""

    def __init__(self, device: CudaDevice) -> None:
        self._device = device
        self._programs: dict[tuple[Schedule, int, int], Program] = {}
        self._constants: dict[Schedule, Any] = {}
        self._arena: Any = None

    def get(self, schedule: Schedule, height: int, width: int) -> Program:
        key = schedule, align(height), align(width)
        if key not in self._programs:
            self._allocate(schedule, schedule.arena_bytes(height, width))
            placement = schedule.place(
                height, width, self._arena.ptr, self._constants[schedule].ptr
            )
            self._programs[key] = Program(self._device, schedule, placement)
        return self._programs[key]

    def clear(self) -> None:
        self._programs.clear()
        self._constants.clear()
        self._arena = None

    def _allocate(self, schedule: Schedule, arena_bytes: int) -> None:
        constants = sum(len(each.constants) for each in {schedule, *self._constants})
        crowded = schedule not in self._constants and constants > CONSTANTS_BYTES
        outgrown = self._arena is None or self._arena.size < arena_bytes
        if crowded or outgrown or len(self._programs) >= _MAX_PROGRAMS:
            self._device.stream.synchronize()
            self._programs.clear()
        if crowded:
            self._constants.clear()
        if outgrown:
            self._arena = None  # Free the old arena first, so that both are never held.
            self._arena = self._device.allocate(arena_bytes)
        if schedule not in self._constants:
            content = np.frombuffer(schedule.constants, np.uint8)
            self._constants[schedule] = self._device.store(content)
