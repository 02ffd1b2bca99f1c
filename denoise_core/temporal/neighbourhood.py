"""A frame's neighbours that fit it: where its pixels lie in each, and how their pictures differ."""

from collections.abc import Iterable
from functools import cached_property

from ..backends.protocol import Image
from ..filter.regions import Mask
from . import shared_sample
from .comparison import Comparison, compare
from .motion import warp_field
from .prepared import PreparedFrame


class Neighbourhood:
    def __init__(self, own: PreparedFrame) -> None:
        self.own = own
        self.warps: dict[PreparedFrame, Image] = {}
        self._ahead: dict[tuple[PreparedFrame, str], Comparison] = {}

    def add(self, others: Iterable[PreparedFrame]) -> None:
        """Add neighbours, the closest first. Those that are here already are skipped."""
        for other in others:
            if other not in self.warps:
                self.warps[other] = warp_field(self.own, other, self.warps)

    def having(self, name: str) -> list[PreparedFrame]:
        """List the neighbours that have this picture, with the same channels as the frame.

        The closest come first, whatever the order of adding, so that sums always round alike.
        """
        shape, number = self.own.cleaned[name].clean.shape, self.own.number
        in_order = sorted(self.warps, key=lambda other: (abs(other.number - number), other.number))
        alike = (other for other in in_order if name in other.cleaned)
        return [other for other in alike if other.cleaned[name].clean.shape == shape]

    def compare_ahead(self) -> None:
        """Compare the frames' colours now, so that `compared` has them ready."""
        name = self.own.parts.color
        self._ahead = {(other, name): self.compared(other, name) for other in self.having(name)}

    def compared(self, other: PreparedFrame, name: str) -> Comparison:
        if ready := self._ahead.pop((other, name), None):
            return ready
        own, shared = self.own, shared_sample.differences(self.own, other)
        decompositions = own.decompositions[name], other.decomposition_beside(own, name)
        return compare(
            *decompositions,
            (own.motion_features, other.motion_features),
            self.warps[other],
            own.threads,
            shared,
        )

    @cached_property
    def still(self) -> Mask:
        """The pixels at which nothing changes in any neighbour. Add all neighbours first."""
        return shared_sample.still_areas(self.own, self.warps)
