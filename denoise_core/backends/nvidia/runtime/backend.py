"""The `Backend` protocol on a GPU, for any way of scheduling a network."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ....errors import QuellError
from ....monitor import Progress
from ....network.graph import Network
from ...device_arrays import on_device
from ...protocol import DeviceError, Encoding, Image
from ...reference.pixels import EXPOSURE_BIN, scale_from_bins
from .copies import SLOT_BYTES, SLOTS, Copier
from .device import CudaDevice
from .job import SCALE_OFFSET, job_argument, view_argument
from .kernels import Kernel
from .programs import CONSTANTS_BYTES, Programs
from .schedule import Schedule

IDLE_SECONDS = 2.0
"""After this long without work the memory goes back, for the renderer to use."""

# cuDNN and Quell's kernels index tensors with 32-bit integers.
_MAX_TENSOR_BYTES = 2**31 - 1
_SET_JOB = Kernel(Path(__file__).with_name("frame.cu"), "set_job")
_MEAN_LUMINANCE = Kernel(_SET_JOB.file, "mean_luminance")
_FIND_NON_FINITE = Kernel(_SET_JOB.file, "find_non_finite")
_WARPS, _THREADS = 4, 128


class GpuBackend:
    is_on_a_card = True

    def __init__(
        self,
        name: str,
        hardware: str,
        device: CudaDevice,
        scheduler: Callable[[Network], Schedule],
        threads: int,
    ) -> None:
        self.name, self.hardware = name, hardware
        self._device, self._scheduler, self._threads = device, scheduler, threads
        self._schedules: WeakKeyDictionary[Network, Schedule] = WeakKeyDictionary()
        self._kept: WeakKeyDictionary[object, Image] = WeakKeyDictionary()
        self._programs = Programs(device)
        self._copier: Copier | None = None
        self._available: int | None = None
        self._busy = False
        self._idle_from = 0.0
        self._idle_timer: threading.Timer | None = None
        with device.lock, device.selected():
            device.load([_SET_JOB, _MEAN_LUMINANCE, _FIND_NON_FINITE])

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._device.lock, self._device.selected():
            outermost, self._busy = not self._busy, True
            try:
                yield
            finally:
                if outermost:
                    self._busy, self._idle_from = False, time.monotonic()
                    if self._idle_timer is None:
                        self._release_when_idle()
                    self._device.stream.synchronize()

    def upload(self, array: Any) -> Image:
        with self.working():
            if not on_device(array):
                return self._copies().upload(array)
            if array.device.id != self._device.index:
                raise QuellError(
                    f"An array is on GPU {array.device.id}, but the denoiser uses GPU "
                    f"{self._device.index}. Move it, or give device={array.device.id}."
                )
            return array.astype(np.float32, copy=False)

    def keep(self, owner: object, read: Callable[[], NDArray[Any]]) -> Image:
        with self.working():
            if owner not in self._kept:
                self._kept[owner] = self.upload(read())
            return self._kept[owner]

    def empty(self, shape: tuple[int, ...]) -> Image:
        with self.working():
            return self._device.cupy.empty(shape, np.float32)

    def download(self, image: Image) -> NDArray[np.float32]:
        with self.working():
            return self._copies().download(image)

    def are_finite(self, images: Sequence[Image]) -> list[bool]:
        # CuPy's isfinite would make a mask, which at 8K takes 100 MB outside any budget.
        if not images:
            return []
        spans = list(pairwise(accumulate(map(len, images), initial=0)))
        with self.working():
            sums = self._device.cupy.empty((sum(map(len, images)), _WARPS), np.float32)
            for image, (first, end) in zip(images, spans, strict=True):
                arguments = (view_argument(image), sums[first:end], *map(np.int32, image.shape[1:]))
                self._device.launch(_FIND_NON_FINITE, (len(image),), _THREADS, arguments)
            found = sums.get()
        return [not found[first:end].any() for first, end in spans]

    def exposure(self, color: Image) -> float:
        size = color.shape[:2]
        rows, columns = (-(-side // EXPOSURE_BIN) for side in size)
        with self.working():
            means = self._device.cupy.empty((rows, columns), np.float32)
            arguments = (view_argument(color), means, *map(np.int32, (*size, rows, columns)))
            grid = (-(-columns // _WARPS), rows)
            self._device.launch(_MEAN_LUMINANCE, grid, _THREADS, arguments)
            return scale_from_bins(means)

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        schedule = self._schedule(network)
        if schedule.largest_tensor_bytes(height, width) > _MAX_TENSOR_BYTES:
            return sys.maxsize
        constants = max(len(schedule.constants), CONSTANTS_BYTES)
        return schedule.arena_bytes(height, width) + constants + SLOTS * SLOT_BYTES

    def memory_available(self) -> int:
        # Ask the driver only once: it is slow, and a changing answer would change the tiles.
        with self.working():
            if self._available is None:
                self._available = self._device.free_memory() // 2
            return self._available

    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        origin: tuple[int, int],
        progress: Progress,
    ) -> None:
        height, width, _ = sources[0].shape
        if self.memory_needed(network, height, width) == sys.maxsize:
            raise MemoryError("A tensor would pass 2 GiB.")
        with self.working():
            program = self._programs.get(self._schedule(network), height, width)
            job = job_argument(encoding, sources, target, origin)
            self._device.launch(_SET_JOB, (1,), 1, (np.uint64(program.job_address), job))
            if on_device(encoding.scale):
                self._device.copy_float(encoding.scale, program.job_address + SCALE_OFFSET)
            program.run()
        progress(1.0)

    def release(self) -> None:
        # This also tidies up after a GPU has failed, when every call fails again.
        with self._device.lock, suppress(DeviceError, MemoryError), self._device.selected():
            if self._idle_timer:
                self._idle_timer.cancel()
                self._idle_timer = None
            try:
                self._device.stream.synchronize()
            finally:
                self._programs.clear()
                self._kept.clear()
                self._copier = self._available = None
            self._device.empty_pool()

    def _schedule(self, network: Network) -> Schedule:
        if network not in self._schedules:
            self._schedules[network] = self._scheduler(network)
        return self._schedules[network]

    def _copies(self) -> Copier:
        self._copier = self._copier or Copier(self._device, self._threads)
        return self._copier

    def _release_when_idle(self) -> None:
        with self._device.lock:
            remaining = self._idle_from + IDLE_SECONDS - time.monotonic()
            if remaining > 0:
                self._idle_timer = threading.Timer(remaining, self._release_when_idle)
                self._idle_timer.daemon = True
                self._idle_timer.start()
            else:
                self.release()
