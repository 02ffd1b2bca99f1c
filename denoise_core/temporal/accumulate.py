"""Adding up the noisy frames with the blend's weights, as if one frame had all their samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..backends.protocol import Image
from ..filter.picture import Picture
from .native import fill, floats, widened
from .prepared import PreparedFrame


@dataclass(frozen=True, eq=False)
class Contribution:
    neighbour: PreparedFrame
    warp: Image
    factors: Image
    """From `Blend.add`."""


@dataclass(frozen=True, eq=False)
class Accumulation:
    own: PreparedFrame
    contributions: Sequence[Contribution]
    weight: Image

    def noisy(self, name: str, blended: Image) -> Image:
        """The blended picture with the frames' noise put back, in which their lost detail is."""
        return blended + self._mean(lambda frame: frame.signals[name].residual)

    def subpixels(self, name: str) -> Image:
        return self._mean(lambda frame: frame.cleaned[name].noisy.traced())

    def guides(self) -> list[Picture]:
        def mean(index: int, own: Picture) -> Picture:
            sums = self._mean(lambda frame: frame.guides[index].traced(), is_light=False)[..., :3]
            fine = sums.__getitem__ if own.subpixels else None
            return replace(own, pixels=own.pixels if fine else sums, subpixels=fine)

        return [mean(*each) for each in enumerate(self.own.guides)]

    def _mean(self, read: Callable[[PreparedFrame], Image], *, is_light: bool = True) -> Image:
        threads = self.own.threads
        sums = widened(read(self.own), threads)
        # The nearest subpixel is near enough.
        smooth = not is_light and len(sums) == len(self.weight)
        for each in self.contributions:
            source = floats(read(each.neighbour))
            weights = each.factors if is_light else each.factors[..., 3:]
            fill("accumulate", threads, smooth, source, each.warp, weights, sums)
        return fill("divide", threads, False, self.weight, sums)
