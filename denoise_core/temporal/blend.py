"""Averaging a picture with others, each pixel as far as a small network trusts them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..backends.protocol import Encoding, Image, Transfer
from ..filter.native import blank, fill, widened
from ..filter.regions import Mask
from ..filter.runner import Runner
from ..monitor import Monitor
from .comparison import Comparison
from .prepared import Decomposition


class BlendNetwork(NamedTuple):
    """A network's weight file, and the most that it lets a picture count beside the frame's own."""

    weights: Path
    most_weight: int


# With a weight of 1, frames that agree make their plain mean, the same in each of their windows.
NEIGHBOUR = BlendNetwork(Path(__file__).parent / "weights" / "neighbour.tza", 1)
DETAIL = BlendNetwork(Path(__file__).parent / "weights" / "detail.tza", 8)

# What a network's output of 1 stands for. They only scale what `tools.training` learns: trust is
# full from a confidence of 1, and may be halved by a difference of an eighth of the noise.
MOST_CONFIDENCE = 4
MOST_REJECTION = 64
# A neighbour with less confidence than this on average lies beyond a cut, and is left out.
_LEAST_CONFIDENCE = 0.05
# Confidence is halved where the exposure's logarithm has to be matched by this much. So large a
# change is usually a lamp that is switched, whose shadows no gain can take away.
_SWITCHED_LIGHT = 0.15


class Blend:
    """A weighted mean of the square roots of pictures, which are added one by one."""

    def __init__(self, runner: Runner, network: BlendNetwork, own: Decomposition) -> None:
        self._runner, self._network, self._own = runner, runner.network(network.weights), own
        self._threads, self._most_weight = runner.options.thread_count, network.most_weight
        self._sums = widened(own.sqrt_color, self._threads)
        self.weight = np.ones_like(own.sqrt_color[..., :1])

    def add(self, other: Comparison, monitor: Monitor, still: Mask | None = None) -> Image | None:
        """Add a reprojected picture, and give its weights, or None if it is left out altogether.

        Three channels weigh its linear colour, with relighting, and the last is the plain weight.
        In the `still` areas the picture counts in full, whatever the noise in its guides.
        """
        blend_weights = self._blend_weights(other.features, monitor)
        if still is not None and (other.gain == 1).all():
            np.copyto(blend_weights, np.array([1, 0, 0, 0], np.float32), where=still[::2, ::2])
            np.copyto(other.warp[..., 2:], 1, where=still)
        blend_weights[..., 0] = MOST_CONFIDENCE * np.square(blend_weights[..., 0])
        blend_weights[..., 0] /= 1 + np.square(np.abs(np.log(other.gain)).max() / _SWITCHED_LIGHT)
        if self._most_weight * blend_weights[..., 0].mean() < _LEAST_CONFIDENCE:
            return None
        blend_weights[..., 1] = MOST_REJECTION * np.square(blend_weights[..., 1])
        blend_weights[..., 3:] = self._own.noise
        given = (
            self._most_weight,
            self._own.sqrt_color,
            other.sqrt_color,
            other.warp,
            blend_weights,
            other.relighting,
            other.gain,
        )
        return fill("weigh", self._threads, *given, self._sums, self.weight, blank(self._sums))

    def finish(self) -> Image:
        """Give the mean as linear values. Nothing can be added afterwards."""
        return fill("divide", self._threads, True, self.weight, self._sums)

    def _blend_weights(self, features: Image, monitor: Monitor) -> Image:
        """Run the network, which gives confidence, rejection and relighting for each pixel.

        The nine features take the places of the colour, the albedo and the normal.
        """
        runner, blend_weights = self._runner, blank(features)
        sources = np.split(runner.backend.upload(features), 3, axis=2)
        target = runner.backend.empty(sources[0].shape)
        runner.run(self._network, Encoding(Transfer.LINEAR), sources, target, monitor)
        blend_weights[..., :3] = runner.backend.download(target)
        return blend_weights
