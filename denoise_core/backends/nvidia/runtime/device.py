"""One GPU, through CuPy. Work is queued on CuPy's current stream, in order with the caller's."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....cores import usable_cores
from ...protocol import DeviceError
from ..setup import libraries
from .kernels import Kernel, build

GpuWork = Callable[[], None]
"""A function that queues work on the current stream."""

# These error codes are the same in CUDA's runtime and in its driver.
_OUT_OF_MEMORY = 2
STICKY_ERRORS = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}
"""The errors that spoil the process's GPU context, which Cycles shares and CuPy never gives up."""
_RESTART = (
    " Until this program restarts, neither Quell nor Cycles can use the GPU in it. "
    "In Blender, save your work and restart."
)


class CudaDevice:
    def __init__(self, cupy: Any, index: int) -> None:
        self.cupy, self.index = cupy, index
        self.lock = threading.RLock()
        """Back ends hold this to work, as they share a cuDNN handle and the stream for captures."""
        with self.selected():
            properties = cupy.cuda.runtime.getDeviceProperties(index)
            # This stream is never destroyed, since a cuDNN handle remembers its last stream.
            self._capture_stream = cupy.cuda.Stream(non_blocking=True)
        self.name: str = properties["name"].decode()
        self.architecture: int = 10 * properties["major"] + properties["minor"]
        self._functions: dict[Kernel, Any] = {}

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Direct this thread's CuPy calls to the GPU, and translate their failures."""
        cuda = self.cupy.cuda
        try:
            # Leaving the block selects the earlier GPU, and would open a context on an unused one.
            if cuda.runtime.getDevice() != self.index and not cuda.driver.ctxGetCurrent():
                cuda.runtime.setDevice(self.index)
            with cuda.Device(self.index):
                yield
        except (cuda.runtime.CUDARuntimeError, cuda.driver.CUDADriverError) as error:
            if error.status == _OUT_OF_MEMORY:
                raise MemoryError(str(error)) from error
            advice = _RESTART if error.status in STICKY_ERRORS else ""
            raise DeviceError(f"CUDA reports {error}.{advice}") from error
        except cuda.compiler.CompileException as error:
            raise DeviceError(f"CuPy cannot compile its own kernels: {error}") from error

    @property
    def stream(self) -> Any:
        return self.cupy.cuda.get_current_stream()

    def allocate(self, size: int) -> Any:
        """Allocate memory at `.ptr` outside CuPy's pool, so the driver gets it back when freed."""
        try:
            return self.cupy.cuda.Memory(size)
        except self.cupy.cuda.runtime.CUDARuntimeError:
            self.empty_pool()
            return self.cupy.cuda.Memory(size)

    def store(self, content: NDArray[np.uint8]) -> Any:
        memory = self.allocate(content.size)
        self.fill(memory.ptr, content.size, content)
        return memory

    def fill(self, address: int, size: int, pattern: NDArray[np.uint8]) -> None:
        """Fill `size` bytes at an address on the GPU by repeating the pattern."""
        runtime, stream, done = self.cupy.cuda.runtime, self.stream, min(pattern.size, size)
        copy = runtime.memcpyAsync
        copy(address, pattern.ctypes.data, done, runtime.memcpyHostToDevice, stream.ptr)
        while more := min(done, size - done):
            copy(address + done, address, more, runtime.memcpyDeviceToDevice, stream.ptr)
            done += more
        stream.synchronize()

    def fetch(self, address: int, size: int) -> NDArray[np.uint8]:
        content, runtime = np.empty(size, np.uint8), self.cupy.cuda.runtime
        kind = runtime.memcpyDeviceToHost
        runtime.memcpyAsync(content.ctypes.data, address, size, kind, self.stream.ptr)
        self.stream.synchronize()
        return content

    def copy_float(self, number: Any, address: int) -> None:
        """Queue the copy of a number that lies on the GPU to another place there."""
        single, runtime = number.astype(np.float32), self.cupy.cuda.runtime
        kind = runtime.memcpyDeviceToDevice
        runtime.memcpyAsync(address, single.data.ptr, single.nbytes, kind, self.stream.ptr)

    def free_memory(self) -> int:
        free, _total = self.cupy.cuda.runtime.memGetInfo()
        return int(free + self.cupy.get_default_memory_pool().free_bytes())

    def used_memory(self) -> int:
        """Return the bytes of the GPU's memory that all processes together are using."""
        with self.selected():
            free, total = self.cupy.cuda.runtime.memGetInfo()
        return int(total - free)

    def empty_pool(self) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()

    def load(self, kernels: Iterable[Kernel]) -> None:
        """Make kernels ready to launch, compiling side by side those that are not on the disk."""
        missing = list(set(kernels) - self._functions.keys())
        if not missing:
            return
        nvrtc = self.cupy.cuda.nvrtc
        nvrtc.getVersion()  # CuPy opens the library on first use, without a lock.
        with ThreadPoolExecutor(usable_cores()) as pool:
            codes = list(pool.map(lambda each: build(nvrtc, each, self.architecture), missing))
        for kernel, code in zip(missing, codes, strict=True):
            module = self.cupy.cuda.Module()
            module.load(code)
            self._functions[kernel] = module.get_function(kernel.function)

    def launch(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, arguments: tuple[Any, ...]
    ) -> None:
        self._functions[kernel](grid, (threads,), arguments)

    def capture(self, work: GpuWork) -> GpuWork:
        """Record the work as a CUDA graph without running it, and return its launch function."""
        with self._capture_stream as stream:
            stream.begin_capture()
            try:
                work()
            finally:
                graph = stream.end_capture()
        return graph.launch

    def milliseconds(self, work: GpuWork, repeats: int) -> float:
        """Time work that has run before on the GPU, and return the best of several runs.

        The runs are replays of a graph, because queueing a small layer takes longer than running
        it.
        """
        replay = self.capture(work)
        replay()
        marks = [self.stream.record()]
        for _ in range(repeats):
            replay()
            marks.append(self.stream.record())
        marks[-1].synchronize()
        return float(min(map(self.cupy.cuda.get_elapsed_time, marks, marks[1:])))


@cache
def open_device(index: int) -> CudaDevice:
    """Open a GPU once, so that back ends share it and the kernels that are loaded on it."""
    return CudaDevice(libraries.open_cupy(), index)
