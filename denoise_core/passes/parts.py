"""A frame taken apart: pictures for the network, and how they add up."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..backends.protocol import Image
from ..filter.guided import Guidance
from ..filter.picture import Picture
from ..filter.regions import Mask


@dataclass(frozen=True, eq=False)
class Part:
    """A picture for the network, and how it becomes a pass again."""

    picture: Picture
    color_pass: str | None = None
    """If it is a light pass times its Color pass, the name of the latter."""
    reach: Mask | None = None
    """Only for one that is no pass and just completes a sum: where it holds light."""
    sky: str | None = None
    """For a light group without the sky behind transparent film, the part that is that sky."""


@dataclass(frozen=True)
class Sum:
    """Parts that add up to another."""

    whole: str
    members: tuple[str, ...]


@dataclass(eq=False)
class Parts:
    color: str
    passes: dict[str, Image]
    """The passes that were read, as they came but for bad pixels."""
    guidance: Guidance
    threads: int
    inspected: Image
    """The colour, where it can be looked at without waiting for a GPU."""
    stays_on_device: bool
    """The passes came from a GPU's memory, and the results are wanted there."""
    by_name: dict[str, Part] = field(default_factory=dict)
    """The colour first. Empty ones are left out."""
    sums: list[Sum] = field(default_factory=list)
    """Their members are made to fit the colour."""
    subtotals: list[Sum] = field(default_factory=list)
    """Their wholes are made of their members."""

    @property
    def summands(self) -> set[str]:
        return {name for each in self.sums for name in each.members}

    def change(self, name: str, **changes: Any) -> None:
        """Of a part's picture."""
        part = self.by_name[name]
        self.by_name[name] = replace(part, picture=replace(part.picture, **changes))
