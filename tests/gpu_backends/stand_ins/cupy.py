"""The part of CuPy that Quell calls, over main memory.

Nothing queued on a stream runs until something waits for it, fresh memory holds NaNs, and each
allocation has guards: a missing wait or a stray access spoils the result or fails an assertion.
Memory past its capacity is refused, in the pool and outside it.
"""

# ruff: noqa: N802 (CuPy's names)

import ctypes
import itertools
import math
import threading
import weakref
from collections import deque
from functools import partial
from types import SimpleNamespace

import numpy as np

from .arrays import DeviceArray
from .compiler import Nvrtc, chip, load

GUARD = 4096
POISON = 0xFF

# The chip runs one kernel at a time, and idle back ends wait for streams from threads of their own.
_RUNNING = threading.RLock()


class CudaError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"status {status}")
        self.status = status


class Device:
    def __init__(self, runtime, index):
        self._runtime, self.id, self._earlier = runtime, index, []

    def __enter__(self):
        self._earlier.append(self._runtime.getDevice())
        self._runtime.setDevice(self.id)

    def __exit__(self, *exception):
        self._runtime.setDevice(self._earlier.pop())


class Stream:
    def __init__(self, gpu, non_blocking=False):
        self._gpu, self.ptr = gpu, next(gpu.stream_numbers)
        self.queue, self.captured = deque(), None
        gpu.streams[self.ptr] = self

    def __enter__(self):
        self._gpu.current.append(self)
        return self

    def __exit__(self, *exception):
        self._gpu.current.pop()

    def synchronize(self):
        self._gpu.note_wait(self)
        self.drain()

    def drain(self):
        assert self.captured is None, "waiting ends a capture"
        self._gpu.check()
        with _RUNNING:
            while self.queue:
                self.queue.popleft()()

    def record(self, event=None):
        event = event or Event()
        event.mark = mark = SimpleNamespace(stream=self, time=None)
        mark.reach = lambda: setattr(mark, "time", self._gpu.clock())
        self.queue.append(mark.reach)
        return event

    def wait_event(self, event):
        self.queue.append(partial(_reach, event.mark))

    def begin_capture(self):
        assert self.ptr, "the default stream cannot be captured"
        self.captured = []

    def end_capture(self):
        def launch():
            self._gpu.replays += 1
            self._gpu.get_current_stream().queue.extend(work)

        work, self.captured = self.captured, None
        return SimpleNamespace(launch=launch)


class Event:
    def __init__(self, disable_timing=False):
        self.mark = None

    def synchronize(self):
        if self.mark and self.mark.time is None:
            self.mark.stream._gpu.note_wait(self.mark.stream, until=self.mark.reach)
        _reach(self.mark)


def _reach(mark):
    with _RUNNING:
        while mark and mark.time is None:
            mark.stream.queue.popleft()()


class Launched(partial):
    """A kernel in a queue, as opposed to a copy or a mark."""


class Block:
    """Memory of the pool that an array is using."""


class Memory:
    def __init__(self, gpu, size):
        if gpu.allocated + gpu.pooled + size > gpu.capacity:
            raise CudaError(2)
        self.size, self.content = size, gpu.guarded(size)
        self.ptr = self.content.ctypes.data
        gpu.allocated += size
        gpu.peak = max(gpu.peak, gpu.allocated)
        weakref.finalize(self, gpu.free, self.content)


class Module:
    def __init__(self, gpu):
        self._gpu = gpu

    def load(self, cubin):
        self._library = load(cubin)

    def get_function(self, name):
        sizes = self._library[f"sizes_{name}"]
        sizes.restype = ctypes.POINTER(ctypes.c_int)
        sizes = list(itertools.takewhile(bool, sizes()))
        return partial(self._launch, self._library[f"call_{name}"], sizes)

    def _launch(self, entry, sizes, grid, block, args):
        def run():
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            fault = chip().launch(entry, pointers, columns, rows, threads)
            assert not fault, fault

        values = [np.array(np.uint64(a.data.ptr) if type(a) is DeviceArray else a) for a in args]
        assert [(value.size, value.nbytes) for value in values] == [(1, size) for size in sizes]
        (columns, rows), (threads,) = (*grid, 1)[:2], block
        assert rows <= 65535
        self._gpu.enqueue_kernel(run)


class Gpu:
    """Stands for the module `cupy`, and for `cupy.cuda`, and counts what goes on."""

    ndarray, Event = DeviceArray, Event
    compiler = SimpleNamespace(CompileException=type("CompileException", (Exception,), {}))

    def __init__(self, architecture):
        self.cuda, self.nvrtc, self.index = self, Nvrtc(), 0
        self.streams, self.stream_numbers = weakref.WeakValueDictionary(), itertools.count()
        self.blocks, self._guards = {}, []
        self.current = [Stream(self)]
        self.clock = partial(next, itertools.count())
        self.capacity, self.failure = 10**10, None
        self.allocated = self.peak = self.pooled = self.in_arrays = 0
        self.replays = 0
        self.contexts, self._thread = set(), threading.local()
        self.driver = SimpleNamespace(
            CUDADriverError=CudaError, ctxGetCurrent=lambda: int(hasattr(self._thread, "device"))
        )
        self.reset_counts()
        self.Stream, self.Memory, self.Module = (partial(c, self) for c in (Stream, Memory, Module))
        major, minor = divmod(architecture, 10)
        self.runtime = SimpleNamespace(
            CUDARuntimeError=CudaError,
            getDeviceProperties=lambda device: dict(name=b"Stand-in", major=major, minor=minor),  # noqa: C408
            memGetInfo=lambda: (self.capacity - self.allocated - self.pooled, self.capacity),
            getDevice=lambda: getattr(self._thread, "device", 0),
            setDevice=self._select,
            memcpyAsync=self._copy,
            memcpyHostToDevice=1,
            memcpyDeviceToHost=2,
            memcpyDeviceToDevice=3,
        )

    def Device(self, device):
        return Device(self.runtime, device)

    def PinnedMemory(self, size):
        return bytearray(size)

    def PinnedMemoryPointer(self, mem, offset):
        return memoryview(mem)[offset:]

    def get_current_stream(self):
        return self.current[-1]

    def get_elapsed_time(self, start_event, end_event):
        return end_event.mark.time - start_event.mark.time

    def get_default_memory_pool(self):
        return SimpleNamespace(
            free_bytes=lambda: self.pooled - self.in_arrays,
            free_all_blocks=lambda: setattr(self, "pooled", self.in_arrays),
        )

    def empty(self, shape, dtype):
        size = math.prod(shape) * np.dtype(dtype).itemsize
        block = self.from_pool(size)
        return DeviceArray(self, self.guarded(size).view(dtype).reshape(shape), block)

    def asarray(self, a):
        if isinstance(a, DeviceArray):
            return a
        self.uploaded += a.nbytes
        return DeviceArray(self, self.adopt(np.array(a)), self.from_pool(a.nbytes))

    def ascontiguousarray(self, a, dtype):
        return a.astype(dtype, order="C", copy=False)

    def from_dlpack(self, array):
        return array.__dlpack__()

    # The rest is not CuPy's.

    def reset_counts(self):
        self.uploaded = self.downloaded = self.waits = self.waits_for_kernels = 0

    def note_wait(self, stream, until=None):
        """The host blocks. That is a wait if anything is unfinished, be it only a copy."""
        with _RUNNING:
            unfinished = list(itertools.takewhile(lambda work: work is not until, stream.queue))
        self.waits += bool(unfinished or until)
        self.waits_for_kernels += any(isinstance(work, Launched) for work in unfinished)

    def from_pool(self, size):
        if self.allocated + self.in_arrays + size > self.capacity:
            raise MemoryError(f"Out of memory allocating {size} bytes")  # as CuPy's pool does
        block, self.in_arrays = Block(), self.in_arrays + size
        self.pooled = max(self.pooled, self.in_arrays)
        weakref.finalize(block, lambda: setattr(self, "in_arrays", self.in_arrays - size))
        return block

    def enqueue_kernel(self, work):
        self.enqueue(self.get_current_stream().ptr, Launched(work))

    def enqueue(self, stream, work):
        self.check()
        chosen = self.streams[stream]
        (chosen.queue if chosen.captured is None else chosen.captured).append(work)

    def check(self):
        if self.failure:
            raise CudaError(self.failure)

    def guarded(self, size):
        whole = np.full(size + 2 * GUARD + 256, POISON, np.uint8)
        start = GUARD + -whole.ctypes.data % 256
        self._guards += [whole[:start], whole[start + size :]]
        return self.adopt(whole[start : start + size])

    def adopt(self, values):
        """Count an array's memory as the GPU's. It is never reused, so queued work cannot crash."""
        if values.flags.c_contiguous:
            self.blocks.setdefault((values.ctypes.data, values.nbytes), values)
        else:
            self._guards.append(values[:0])
        return values

    def free(self, content):
        self.allocated -= content.size
        del self.blocks[content.ctypes.data, content.size]
        content[...] = POISON

    def bytes_at(self, address, size):
        for (start, length), block in list(self.blocks.items()):
            if start <= address and address + size <= start + length:
                return block.reshape(-1).view(np.uint8)[address - start :][:size]
        raise AssertionError("not in the GPU's memory")

    def guards_are_intact(self):
        return all((guard == POISON).all() for guard in self._guards)

    def _select(self, index):
        """Since CUDA 12, that opens a context."""
        self._thread.device = index
        self.contexts.add(index)

    def _copy(self, dst, src, size, kind, stream):
        def copy():
            for address in {1: [dst], 2: [src], 3: [dst, src]}[kind]:
                self.bytes_at(address, size)
            ctypes.memmove(dst, src, size)

        self.uploaded += size * (kind == 1)
        self.downloaded += size * (kind == 2)
        self.enqueue(stream, copy)
