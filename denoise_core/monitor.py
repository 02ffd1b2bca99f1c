"""How running work reports to whoever asked for it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

log = logging.getLogger("quell")

REGION_WARNING = (
    "This is a region of a frame. If it is to be joined with others, let the regions overlap by 32 "
    "pixels and cut 16 off each after denoising, or the join will show."
)

Progress = Callable[[float], object]
"""A callback that gets the fraction done, on the calling thread. It may raise to cancel."""


@dataclass(frozen=True)
class Monitor:
    progress: Progress = lambda fraction: None
    warn: Callable[[str], object] = log.warning

    def split(self, costs: Sequence[float]) -> list["Monitor"]:
        """Return a monitor for each step, with a share of the progress that matches its cost."""
        total = sum(costs) or 1
        edges = [done / total for done in accumulate(costs, initial=0)]
        return [self._between(start, end) for start, end in pairwise(edges)]

    def _between(self, start: float, end: float) -> "Monitor":
        return replace(self, progress=lambda done: self.progress(start * (1 - done) + end * done))


QUIET = Monitor()
"""A monitor that shows no progress, and sends warnings to the log."""
