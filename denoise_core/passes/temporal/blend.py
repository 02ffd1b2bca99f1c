"""Averaging a picture with others, each pixel as far as a small network trusts them."""

from pathlib import Path

import numpy as np

from ...backends.protocol import Encoding, Image, Transfer
from ...filter.runner import Runner
from ...monitor import Monitor
from .comparison import Comparison
from .native import blank, fill, widened
from .prepared import Signal

NEIGHBOUR_WEIGHTS = Path(__file__).with_name("neighbour.tza")
DETAIL_WEIGHTS = Path(__file__).with_name("detail.tza")

# What a network's output of 1 stands for. The picture itself has a weight of 1.
MOST_CONFIDENCE = 4
MOST_REJECTION = 64
# What is trusted less than this on average lies beyond a cut, and is left out altogether.
_LEAST_CONFIDENCE = 0.02


class Blend:
    """A weighted mean of roots, to which reprojected pictures are added in turn."""

    def __init__(self, runner: Runner, weights: Path, own: Signal) -> None:
        self._runner, self._network, self._own = runner, runner.network(weights), own
        self._threads = runner.options.thread_count
        self._sums = widened(own.roots, self._threads)
        self.weight = np.ones_like(own.roots[..., :1])

    def add(self, other: Comparison, monitor: Monitor) -> Image | None:
        """What its linear colour and, last, the rest of it counts for. None if it is left out."""
        verdict = self._judge(other.features, monitor)
        verdict[..., 0] = MOST_CONFIDENCE * np.square(verdict[..., 0])
        if verdict[..., 0].mean() < _LEAST_CONFIDENCE:
            return None
        verdict[..., 1] = MOST_REJECTION * np.square(verdict[..., 1])
        verdict[..., 3:] = self._own.noise
        given = self._own.roots, other.roots, other.places, verdict, other.relighting, other.gain
        return fill("weigh", self._threads, *given, self._sums, self.weight, blank(self._sums))

    def finish(self) -> Image:
        """The mean, squared again. It takes the place of the sums."""
        return fill("divide", self._threads, True, self.weight, self._sums)

    def _judge(self, features: Image, monitor: Monitor) -> Image:
        """Confidence, rejection and relighting. The features stand in for colour and guides."""
        runner, verdict = self._runner, blank(features)

        def work() -> None:
            sources = np.split(runner.backend.upload(features), 3, axis=2)
            target = runner.backend.empty(sources[0].shape)
            runner.run(self._network, Encoding(Transfer.LINEAR), sources, target, monitor)
            verdict[..., :3] = runner.backend.download(target)

        runner.attempt(work, monitor)
        return verdict
