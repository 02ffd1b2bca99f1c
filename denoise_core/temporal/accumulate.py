"""Adding up the noisy frames with the blend's weights, as if one frame had all their samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..backends.protocol import Image
from ..filter.guided import Guidance
from ..filter.native import blank, fill, floats
from ..filter.picture import Picture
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

    def guidance(self) -> Guidance:
        def mean(index: int, own: Picture) -> Picture:
            sums = self._mean(lambda frame: frame.guides[index].traced(), is_light=False)[..., :3]
            fine = sums.__getitem__ if own.subpixels else None
            return replace(own, pixels=own.pixels if fine else sums, subpixels=fine)

        guides = [mean(*each) for each in enumerate(self.own.guides)]
        guidance = replace(self.own.parts.guidance, guides=guides, islands=None)
        return replace(guidance, prefiltered={}) if len(self.own.signals) > 1 else guidance

    def _mean(self, read: Callable[[PreparedFrame], Image], *, is_light: bool = True) -> Image:
        own, others = floats(read(self.own)), self.contributions
        # The nearest subpixel is near enough.
        smooth = not is_light and len(own) == len(self.weight)
        sources, warps = [floats(read(e.neighbour)) for e in others], [e.warp for e in others]
        weights = [each.factors if is_light else each.factors[..., 3:] for each in others]
        given = smooth, len(others), sources, warps, weights, own, self.weight, blank(own)
        return fill("accumulate", self.own.threads, *given)
