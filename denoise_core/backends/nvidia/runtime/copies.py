"""Copies between main memory and the GPU, in bands of rows, through pinned buffers.

One core cannot fill a PCIe link, so threads pack the bands side by side. An upload crosses the
link on a stream of its own while the GPU works. It lands in a buffer of ours, not in the image:
the pool may have given the image memory that queued work still reads.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...protocol import Image
from .device import CudaDevice

SLOTS = 8
SLOT_BYTES = 4 << 20


class _Slot:
    def __init__(self, device: CudaDevice) -> None:
        cuda = device.cupy.cuda
        pinned = cuda.PinnedMemoryPointer(cuda.PinnedMemory(SLOT_BYTES), 0)
        self.host = np.frombuffer(pinned, np.float32)
        self.landing = device.allocate(SLOT_BYTES)
        self.arrived = cuda.Event(disable_timing=True)
        self.free = cuda.Event(disable_timing=True)

    def shaped_like(self, band: NDArray[Any]) -> NDArray[np.float32]:
        return self.host[: band.size].reshape(band.shape)


class Copier:
    def __init__(self, device: CudaDevice, threads: int) -> None:
        self._device, self._runtime = device, device.cupy.cuda.runtime
        # The slots are used in rotation, so that an upload need not wait for the one before.
        self._slots = cycle([_Slot(device) for _ in range(SLOTS)])
        self._link = device.cupy.cuda.Stream(non_blocking=True)
        self._threads = ThreadPoolExecutor(min(SLOTS, threads), "quell-copy")

    def upload(self, array: NDArray[Any]) -> Image:
        """Copy an array to the GPU, and return as soon as the array has been read.

        The image is ready for any work that is queued on the current stream afterwards.
        """
        image = self._device.cupy.empty(array.shape, np.float32)
        stream, copy = self._device.stream, self._runtime.memcpyAsync
        address = image.data.ptr
        for bands in _batches(array):
            pairs = [(next(self._slots), band) for band in bands]
            packing = []
            for slot, band in pairs:
                slot.free.synchronize()
                packing.append(self._threads.submit(_convert, slot.shaped_like(band), band))
            for (slot, band), packed in zip(pairs, packing, strict=True):
                packed.result()
                host, landing, size = slot.host.ctypes.data, slot.landing.ptr, 4 * band.size
                copy(landing, host, size, self._runtime.memcpyHostToDevice, self._link.ptr)
                stream.wait_event(self._link.record(slot.arrived))
                copy(address, landing, size, self._runtime.memcpyDeviceToDevice, stream.ptr)
                stream.record(slot.free)
                address += size
        return image

    def download(self, image: Image) -> NDArray[np.float32]:
        dense = self._device.cupy.ascontiguousarray(image, np.float32)
        array = np.empty(image.shape, np.float32)
        stream, copy = self._device.stream, self._runtime.memcpyAsync
        address = dense.data.ptr
        for bands in _batches(array):
            pairs = [(next(self._slots), band) for band in bands]
            for slot, band in pairs:
                host = slot.host.ctypes.data
                copy(host, address, band.nbytes, self._runtime.memcpyDeviceToHost, stream.ptr)
                stream.record(slot.free)
                address += band.nbytes
            unpacking = []
            for slot, band in pairs:
                slot.free.synchronize()
                unpacking.append(self._threads.submit(_convert, band, slot.shaped_like(band)))
            for unpacked in unpacking:
                unpacked.result()
        return array


def _batches(array: NDArray[Any]) -> list[list[NDArray[Any]]]:
    """Split the array into bands that each fit a slot, in batches of at most `SLOTS` bands."""
    if array.size == 0:
        return []
    rows = SLOT_BYTES // (4 * math.prod(array.shape[1:]))
    bands = [array[top : top + rows] for top in range(0, len(array), rows)]
    return [bands[first : first + SLOTS] for first in range(0, len(bands), SLOTS)]


def _convert(target: NDArray[np.float32], source: NDArray[Any]) -> None:
    with np.errstate(over="ignore"):
        target[...] = source
