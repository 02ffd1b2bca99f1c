"""The back end's state: packed weights, one arena of working memory, and the threads of a run."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import CDLL
from functools import lru_cache

from ...monitor import Progress
from ...network.graph import Network, align
from ..host import HostMemory
from ..protocol import Encoding, Image
from . import abi
from .exposure import measure_exposure
from .job import Execution, Weights, aligned_zeros, describe_pixels
from .plan import Plan

# Without a budget, a run gets what a strip a little wider than 1080p takes at `high`, since wider
# strips only fall out of the cache. The rest of the total keeps the other networks' weights.
_RUN_BYTES, _THREAD_BYTES, _TOTAL_BYTES = 290_000_000, 5_000_000, 380_000_000
_PROGRESS_SECONDS = 0.05
_NAP_SECONDS = 50e-6


class Cpu(HostMemory):
    name = "cpu"

    def __init__(self, kernel: CDLL, hardware: str, threads: int, budget: float | None) -> None:
        self.kernel, self.hardware, self.threads = kernel, hardware, threads
        self.stage_ticks: dict[str, int] = {}
        """Where the time of the last run went, in ticks of the processor's clock."""
        self._budget = budget or max(_TOTAL_BYTES, self.memory_available())
        self._plans = lru_cache(maxsize=32)(Plan)
        self._weights: dict[Network, Weights] = {}
        self._arena = aligned_zeros(0)

    def exposure(self, color: Image) -> float:
        return measure_exposure(self.kernel, color, self.threads)

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        # Three networks as they were loaded take three quarters of one that is packed.
        weights = Weights.bytes_for(network) * 7 // 4
        return weights + 4 * self._plan(network, height, width).arena_size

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
        plan = self._plan(network, *sources[0].shape[:2])
        weights = self._make_room(plan)
        job = Execution(
            plan, weights, self._arena, describe_pixels(encoding, sources, target, origin)
        )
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
        progress(1)

    def release(self) -> None:
        self._weights.clear()
        self._plans.cache_clear()
        self._arena = aligned_zeros(0)

    def _work(self, job: Execution, worker: abi.Worker) -> None:
        while not self.kernel.quell_work(job.shared, worker):
            time.sleep(_NAP_SECONDS)

    def _plan(self, network: Network, height: int, width: int) -> Plan:
        # A narrow image has too few blocks at a time to keep many threads busy.
        threads = min(self.threads, align(width) // 16 + 1)
        return self._plans(network, align(height), align(width), threads)

    def _make_room(self, plan: Plan) -> Weights:
        """The plan's weights and arena, dropping whatever else the budget has no room for."""
        spare = self._budget - self.memory_needed(plan.network, plan.height, plan.width)
        weights = self._weights.pop(plan.network, None)
        while self._weights and sum(map(Weights.bytes_for, self._weights)) > spare:
            del self._weights[next(iter(self._weights))]
        spare -= sum(map(Weights.bytes_for, self._weights))
        if not 0 <= self._arena.size - plan.arena_size <= max(spare, 0) / 4:
            self._arena = aligned_zeros(0)  # frees the old one first
            self._arena = aligned_zeros(plan.arena_size)
        self._weights[plan.network] = weights or Weights(plan.network)
        return self._weights[plan.network]
