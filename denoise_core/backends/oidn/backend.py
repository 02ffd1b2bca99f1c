"""The `Backend` protocol on one of the library's devices. Images stay in main memory."""

import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ...monitor import Progress
from ...network.graph import Convolve, Network, align
from ...network.tza import format_tza
from ...network.unet import is_large, tensors_of
from ...options import Options
from ..cpu.exposure import measure_exposure
from ..cpu.library import instruction_sets, load_kernel
from ..host import HostMemory
from ..protocol import DeviceError, Encoding, Image, Transfer
from ..selection.devices import oidn_device
from .api import QUALITIES, Buffer, Device, DeviceType, Filter, PhysicalDevice, library_stamp

# The library cuts a picture with more pixels into tiles by itself, without any copy.
_LARGEST_TILE = 2160 * 2160
# The library cannot report free memory. This fits its largest tile and a band of subpixels.
_DEFAULT_BYTES = 5_600_000_000
# Under a memory budget, keep enough filters for the two guides, the colour and its alpha.
_FILTERS_KEPT = 5
# Each size of tile has filters of its own. They share their scratch memory, but not their weights.
_FILTERS_KEPT_WITHOUT_BUDGET = 32
_CHANNEL_BLOCK = 16
_PROGRESS_SECONDS = 0.05

_Stored = tuple[Buffer, tuple[int, ...]]
"""An image on the device, and its shape there."""

_GUIDED = ("color", "albedo", "normal")
# By transfer, hdr and signed: the filter that has this pixel maths, its inputs and its switches.
_MODES: dict[tuple[Transfer, bool, bool], tuple[str, tuple[str, ...], dict[str, bool]]] = {
    (Transfer.PU, True, False): ("RT", _GUIDED, {"hdr": True}),
    (Transfer.SRGB, False, False): ("RT", _GUIDED, {}),
    (Transfer.LINEAR, False, False): ("RT", _GUIDED, {"srgb": True}),
    (Transfer.LINEAR, False, True): ("RT", ("normal",), {}),
    (Transfer.LOG, True, False): ("RTLightmap", ("color",), {}),
}


def identify(options: Options) -> tuple[object, ...]:
    physical = oidn_device(options.device)
    threads = options.thread_count if physical.type == DeviceType.CPU else None
    return physical.name, physical, threads, library_stamp()


def create(options: Options) -> "Oidn":
    kept = _FILTERS_KEPT if options.max_memory else _FILTERS_KEPT_WITHOUT_BUDGET
    return Oidn(oidn_device(options.device), options.thread_count, kept)


class Oidn(HostMemory):
    name = "oidn"

    def __init__(self, physical: PhysicalDevice, threads: int, filters_kept: int) -> None:
        self._physical, self._threads = physical, threads
        self.is_on_a_card = physical.type != DeviceType.CPU
        self.hardware = f"{physical.name}, Open Image Denoise {self._device.version}"
        self._filters_kept = filters_kept
        self._buffers: dict[int, Buffer] = {}
        self._guides: dict[object, _Stored] = {}
        """The guides that are on the device, by their address and layout in main memory."""
        self._filters: dict[object, Filter] = {}
        self._weights: dict[Network, bytes] = {}

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            yield
        # Forget the uploaded guides, since the caller may write new pixels into the same arrays.
        finally:
            self._guides.clear()

    def exposure(self, color: Image) -> float:
        return measure_exposure(load_kernel(instruction_sets()[0]), color, self._threads)

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        def stored(tensor: str) -> float:
            shape = network.shapes[tensor]
            return align(shape.channels, _CHANNEL_BLOCK) / (1 << 2 * shape.level)

        convolutions = [layer for layer in network.layers if isinstance(layer, Convolve)]
        # Each pixel takes floats for the widest layer, with some slack, and for four buffers with
        # their copies.
        widest = 1.05 * max(stored(each.source) + stored(each.name) for each in convolutions)
        pixels = align(height) * align(width)
        floats = widest * min(pixels, _LARGEST_TILE) + 32 * pixels
        weights = sum(each.weight.nbytes for each in convolutions)
        return int(4 * floats) + _FILTERS_KEPT * weights

    def memory_available(self) -> int:
        return _DEFAULT_BYTES

    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        origin: tuple[int, int],
        progress: Progress,
    ) -> None:
        mode = encoding.transfer, encoding.hdr, encoding.signed
        if mode not in _MODES or len(sources) > len(_MODES[mode][1]):
            raise DeviceError("Open Image Denoise has no filter for this kind of picture.")
        kind, names, switches = _MODES[mode]
        size, channels = sources[0].shape[:2], sources[0].shape[2]
        chosen = self._filter(network, kind, (mode, size, channels))
        for index, (name, source) in enumerate(zip(names, sources, strict=False)):
            # Only whole guides stay on the device. All their tiles together would break the budget.
            base: Any = source.base
            is_guide = index and isinstance(base, np.ndarray) and base.shape[:2] == size
            buffer, shape = self._guide(source) if is_guide else self._written(source, index)
            chosen.set_image(name, buffer, shape, source.shape[2])
        is_whole = target.shape == (*size, channels) and target.flags.c_contiguous
        output = target if is_whole else np.empty((*size, channels), np.float32)
        buffer = self._buffer(len(_GUIDED), output.nbytes)
        chosen.set_image("output", buffer, output.shape, channels)
        chosen.set(inputScale=float(encoding.scale), **switches)
        self._execute(chosen, progress)
        buffer.read(output)
        if not is_whole:
            (top, left), (rows, columns) = origin, target.shape[:2]
            target[...] = output[top : top + rows, left : left + columns]
        progress(1)

    def release(self) -> None:
        """Free the filters, the buffers and the device.

        On a card, the device would keep Cycles' context alive, and that context's memory with it.
        """
        self._filters.clear()
        self._buffers.clear()
        self._guides.clear()
        vars(self).pop("_device", None)

    @cached_property
    def _device(self) -> Device:
        return Device(self._physical, self._threads)

    def _guide(self, guide: Image) -> _Stored:
        """Upload a guide to the device, only once however many pictures are denoised with it."""
        key = guide.ctypes.data, guide.shape, guide.strides
        if key not in self._guides:
            self._guides[key] = self._written(guide)
            weakref.finalize(guide.base, self._guides.pop, key, None)
        return self._guides[key]

    def _written(self, image: Image, index: int | None = None) -> _Stored:
        """Copy an image to the device: into the buffer with this index, or into a new one."""
        size = (dense := _dense(image)).nbytes
        buffer = Buffer(self._device, size) if index is None else self._buffer(index, size)
        buffer.write(dense)
        return buffer, dense.shape

    def _filter(self, network: Network, kind: str, use: object) -> Filter:
        """Return a filter for this network and use.

        The latest are kept, since setting one up takes a GPU longer than running it.
        """
        key = network, use
        if key not in self._filters:
            if len(self._filters) == self._filters_kept:
                del self._filters[next(iter(self._filters))]
            if network not in self._weights:
                self._weights[network] = _in_half_precision(network)
            made = Filter(self._device, kind)
            made.set_weights(self._weights[network])
            # Below `high` a GPU may sum in half precision, as it does for Blender.
            made.set(quality=QUALITIES["high" if is_large(network) else "balanced"])
            self._filters[key] = made
        self._filters[key] = self._filters.pop(key)
        return self._filters[key]

    def _buffer(self, index: int, size: int) -> Buffer:
        if index not in self._buffers or self._buffers[index].size < size:
            self._buffers[index] = Buffer(self._device, size)
        return self._buffers[index]

    def _execute(self, chosen: Filter, progress: Progress) -> None:
        """Run the filter on another thread, and report its progress from this one.

        The library reports from its own threads, but `progress` may only be called on the caller's.
        """
        done, wanted = 0.0, True

        def note(fraction: float) -> bool:
            nonlocal done
            done = fraction
            return wanted

        if self._device.is_cpu:  # A GPU would stall at each report, and is soon done anyway.
            chosen.watch(note)
        progress(0)
        with ThreadPoolExecutor(1, "quell") as pool:
            running = pool.submit(chosen.execute)
            try:
                while wait([running], _PROGRESS_SECONDS).not_done:
                    progress(done)
            finally:
                wanted = False
        running.result()


def _in_half_precision(network: Network) -> bytes:
    tensors = tensors_of(network)
    if max(np.abs(each).max() for each in tensors.values()) > np.finfo(np.float16).max:
        raise DeviceError("These weights are too large for half precision. Use backend=cpu.")
    return format_tza(tensors)


def _dense(image: Image) -> Image:
    """Return a contiguous image that starts with these channels. RGB in RGBA is not copied."""
    whole: Any = image.base
    starts_alike = isinstance(whole, np.ndarray) and whole.ctypes.data == image.ctypes.data
    if (
        starts_alike
        and whole.flags.c_contiguous
        and (whole.strides, whole.shape[:2]) == (image.strides, image.shape[:2])
    ):
        return whole
    return np.ascontiguousarray(image)
