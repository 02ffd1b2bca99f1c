"""The back end's state: packed weights, one arena of working memory, and the threads of a run."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import CDLL
from functools import lru_cache

from ...monitor import Monitor, Progress
from ...network.graph import Network, align
from ...network.tiles import Tile, plan_tiles
from ..host import HostMemory
from ..protocol import Encoding, Image
from . import abi
from .exposure import measure_exposure
from .job import Execution, Weights, aligned_zeros, describe_pixels
from .plan import StripPlan

# Wider strips would only overflow the cache. The width does not depend on the thread count, since
# where strips are cut changes the rounding.
_WIDEST_STRIP = 2600
# The memory allowed without a budget: more than the largest network takes for the widest strip.
_RUN_BYTES, _THREAD_BYTES = 500_000_000, 20_000_000
_PROGRESS_SECONDS = 0.05
_NAP_SECONDS = 50e-6


class Cpu(HostMemory):
    def __init__(
        self, kernel: CDLL, products: int, hardware: str, threads: int, budget: float | None
    ) -> None:
        self.name = "cpu" if products == abi.FLOATS else "cpu16"
        self.kernel, self.products = kernel, products
        self.hardware, self.threads = hardware, threads
        self.stage_ticks: dict[str, int] = {}
        """The time that each stage took on the last strip, in ticks of the processor's clock."""
        self._budget = budget or self.memory_available()
        self._plans = lru_cache(maxsize=32)(StripPlan)
        self._weights: dict[Network, Weights] = {}
        self._arena = aligned_zeros(0)

    def exposure(self, color: Image) -> float:
        return measure_exposure(self.kernel, color, self.threads)

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        # The loaded weights of three networks take about 3/4 of the size of one packed as floats.
        loaded = Weights.bytes_for(network, abi.FLOATS) * 3 // 4
        weights = loaded + Weights.bytes_for(network, self.products)
        widest = max(strip.area for strip in _strips(network, width))
        return weights + 4 * self._plan(network, height, widest).arena_size

    def memory_available(self) -> int:
        return _RUN_BYTES + _THREAD_BYTES * self.threads

    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        origin: tuple[int, int],
        progress: Progress,
    ) -> None:
        (top, left), strips = origin, _strips(network, sources[0].shape[1])
        for strip, step in zip(strips, Monitor(progress).split([1] * len(strips)), strict=True):
            (_, read), (_, write) = strip.read, strip.write
            start = max(write.start, left)
            window = target[:, start - left : max(write.stop - left, 0)]
            views = [image[:, read] for image in sources]
            if window.size:
                pixels = describe_pixels(encoding, views, window, (top, start - read.start))
                self._run(self._plan(network, *views[0].shape[:2]), pixels, step.progress)
        progress(1)

    def release(self) -> None:
        self._weights.clear()
        self._plans.cache_clear()
        self._arena = aligned_zeros(0)

    def _run(self, plan: StripPlan, pixels: abi.Pixels, progress: Progress) -> None:
        weights = self._allocate(plan)
        job = Execution(plan, weights, self._arena, pixels)
        with ThreadPoolExecutor(plan.threads, "quell") as pool:
            if not weights.filled:
                list(pool.map(self.kernel.quell_pack, job.stages))
                weights.filled = True
            try:
                running = [pool.submit(self._work, job, worker) for worker in job.workers]
                while wait(running, _PROGRESS_SECONDS).not_done:
                    progress(max(worker.step for worker in job.workers) / job.shared.step_count)
            finally:
                job.shared.cancelled = True
        for worker in running:
            worker.result()
        names = ["encode", *(stage.name for stage in plan.stages)]
        self.stage_ticks = dict(zip(names, job.ticks.sum(axis=0).tolist(), strict=False))

    def _work(self, job: Execution, worker: abi.Worker) -> None:
        while not self.kernel.quell_work(job.shared, worker):
            time.sleep(_NAP_SECONDS)

    def _plan(self, network: Network, height: int, width: int) -> StripPlan:
        # A narrow image has too few blocks at a time to keep many threads busy.
        threads = min(self.threads, align(width) // 16 + 1)
        return self._plans(network, align(height), align(width), threads)

    def _allocate(self, plan: StripPlan) -> Weights:
        """Allocate the plan's arena and return its weights, dropping others to fit the budget."""
        spare = self._budget - self.memory_needed(plan.network, plan.height, plan.width)
        weights = self._weights.pop(plan.network, None)
        while self._weights and self._packed_bytes() > spare:
            del self._weights[next(iter(self._weights))]
        spare -= self._packed_bytes()
        if not 0 <= self._arena.size - plan.arena_size <= max(spare, 0) / 4:
            self._arena = aligned_zeros(0)  # Free the old arena first.
            self._arena = aligned_zeros(plan.arena_size)
        self._weights[plan.network] = weights or Weights(plan.network, self.products)
        return self._weights[plan.network]

    def _packed_bytes(self) -> int:
        return sum(Weights.bytes_for(network, self.products) for network in self._weights)


def _strips(network: Network, width: int) -> list[Tile]:
    """Cut an image of this width into overlapping strips. Only the tiles' columns have meaning."""
    widest = max(_WIDEST_STRIP, 4 * network.overlap)
    return plan_tiles(1, width, network.overlap, lambda _, columns: columns <= widest)
