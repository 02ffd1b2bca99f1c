"""Simulates the CPU kernel's thread scheduling, with time proportional to arithmetic alone."""

import heapq

from denoise_core.backends.cpu.plan import StripPlan


class Model:
    def __init__(self, plan: StripPlan) -> None:
        self._threads, self._steps = plan.threads, plan.steps[0].tolist()
        self._unfinished = plan.steps[1].tolist()
        self._next = [0] * plan.threads
        self._oldest = 0
        costs = [0, *(sum(each.weight.size for each in stage.operands) for stage in plan.stages)]
        self._untaken: list[dict[int, int]] = []
        for stage, *_ in self._steps:
            width, block = plan.width >> plan.tracks[stage].level, plan.block_widths[stage]
            times = (costs[stage] * min(block, width - x) for x in range(0, width, block))
            self._untaken.append(dict(enumerate(times)))

    def busy(self) -> float:
        """Run the simulation, and return the fraction of the time that the cores are busy."""
        total = sum(sum(blocks.values()) for blocks in self._untaken)
        running: list[tuple[int, int, int]] = []
        idle, now = set(range(self._threads)), 0
        while True:
            for thread in sorted(idle):
                if found := self._own_block(thread) or self._other_block(thread):
                    step, index = found
                    heapq.heappush(running, (now + self._untaken[step].pop(index), thread, step))
                    idle.remove(thread)
            if not running:
                return total / (now * self._threads)
            now, thread, step = heapq.heappop(running)
            self._unfinished[self._steps[step][4]] -= 1
            idle.add(thread)

    def _is_ready(self, step: int) -> bool:
        waits = self._steps[step][5:]
        return not any(any(self._unfinished[waits[i] : waits[i + 1]]) for i in range(0, 8, 2))

    def _own_block(self, thread: int) -> tuple[int, int] | None:
        while (step := self._next[thread]) < len(self._steps) and self._is_ready(step):
            _, band, _, blocks, *_ = self._steps[step]
            start = thread * blocks + band % self._threads
            for index in range(start // self._threads, (start + blocks) // self._threads):
                if index in self._untaken[step]:
                    return step, index
            self._next[thread] += 1
        return None

    def _other_block(self, thread: int) -> tuple[int, int] | None:
        for step in range(self._oldest, min(self._next[thread] + self._threads, len(self._steps))):
            if not self._untaken[step]:
                self._oldest += step == self._oldest
            elif self._is_ready(step):
                return step, max(self._untaken[step])
        return None
