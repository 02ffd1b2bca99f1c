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
"""Queues work on the current stream."""

# The same number in the runtime and in the driver.
_OUT_OF_MEMORY = 2


class CudaDevice:
    def __init__(self, cupy: Any, index: int) -> None:
        self.cupy, self.index = cupy, index
        self.lock = threading.RLock()
        """Back ends take turns, as they share a cuDNN handle and the stream for captures."""
        with self.selected():
            properties = cupy.cuda.runtime.getDeviceProperties(index)
            # It is never destroyed, since a cuDNN handle remembers the stream that it last used.
            self._capture_stream = cupy.cuda.Stream(non_blocking=True)
        self.name: str = properties["name"].decode()
        self.architecture: int = 10 * properties["major"] + properties["minor"]
        self._functions: dict[Kernel, Any] = {}

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Direct this thread's CuPy calls to the GPU, and translate their failures."""
        cuda = self.cupy.cuda
        try:
            with cuda.Device(self.index):
                yield
        except (cuda.runtime.CUDARuntimeError, cuda.driver.CUDADriverError) as error:
            if error.status == _OUT_OF_MEMORY:
                raise MemoryError(str(error)) from error
            raise DeviceError(f"CUDA reports {error}.") from error
        except cuda.compiler.CompileException as error:
            raise DeviceError(f"CuPy cannot compile its own kernels: {error}") from error

    @property
    def stream(self) -> Any:
        return self.cupy.cuda.get_current_stream()

    def allocate(self, size: int) -> Any:
        """Memory at `.ptr`, outside CuPy's pool: the driver gets it back once it is dropped."""
        try:
            return self.cupy.cuda.Memory(size)
        except self.cupy.cuda.runtime.CUDARuntimeError:
            self.empty_pool()
            return self.cupy.cuda.Memory(size)

    def store(self, content: NDArray[np.uint8]) -> Any:
        memory, runtime = self.allocate(content.size), self.cupy.cuda.runtime
        runtime.memcpyAsync(
            memory.ptr,
            content.ctypes.data,
            content.size,
            runtime.memcpyHostToDevice,
            self.stream.ptr,
        )
        self.stream.synchronize()
        return memory

    def copy_float(self, number: Any, address: int) -> None:
        """Queue the copy of a number that lies on the GPU to another place there."""
        single, runtime = number.astype(np.float32), self.cupy.cuda.runtime
        kind = runtime.memcpyDeviceToDevice
        runtime.memcpyAsync(address, single.data.ptr, single.nbytes, kind, self.stream.ptr)

    def free_memory(self) -> int:
        free, _total = self.cupy.cuda.runtime.memGetInfo()
        return int(free + self.cupy.get_default_memory_pool().free_bytes())

    def used_memory(self) -> int:
        """By all processes."""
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
        """The work as a CUDA graph, which one call launches. Nothing runs now."""
        with self._capture_stream as stream:
            stream.begin_capture()
            try:
                work()
            finally:
                graph = stream.end_capture()
        return graph.launch

    def milliseconds(self, work: GpuWork, repeats: int) -> float:
        """The GPU's time for work that has run before: the best of several runs.

        They are replays, because queueing a small layer takes the host longer than it runs.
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
    """Back ends share it, and with it the kernels that are loaded."""
    return CudaDevice(libraries.open_cupy(), index)
