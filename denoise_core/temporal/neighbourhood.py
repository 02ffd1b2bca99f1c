"""A frame's neighbours that fit it: where its pixels lie in each, and how their pictures differ."""

from collections.abc import Iterable

from ..backends.protocol import Image
from .comparison import Comparison, compare
from .motion import warp_field
from .prepared import PreparedFrame


class Neighbourhood:
    def __init__(self, own: PreparedFrame) -> None:
        self.own = own
        self.warps: dict[PreparedFrame, Image] = {}
        self._ahead: dict[tuple[PreparedFrame, str], Comparison] = {}

    def add(self, others: Iterable[PreparedFrame]) -> None:
        """The closest first. They may include those that it has."""
        for other in others:
            if other not in self.warps:
                self.warps[other] = warp_field(self.own, other, self.warps)

    def having(self, name: str) -> list[PreparedFrame]:
        return [other for other in self.warps if other.channels(name) == self.own.channels(name)]

    def compare_ahead(self) -> None:
        """The colours, which are wanted first."""
        name = self.own.parts.color
        self._ahead = {(other, name): self.compared(other, name) for other in self.having(name)}

    def compared(self, other: PreparedFrame, name: str) -> Comparison:
        own, sketches = self.own, (self.own.sketch, other.sketch)
        return self._ahead.pop((other, name), None) or compare(
            own.signals[name], other.signals[name], sketches, self.warps[other], own.threads
        )
