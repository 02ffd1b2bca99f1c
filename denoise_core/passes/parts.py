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
    """The name of the Color pass, if the picture is a light pass multiplied by its Color."""
    reach: Mask | None = None
    """Where the part may hold light, if it is no pass and only completes a sum. None for a pass."""
    sky: str | None = None
    """The name of the part that holds the sky, if this is a light group from which the sky behind
    transparent film was taken out."""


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
    """The colour pass, in a place where it can be read without waiting for a GPU."""
    stays_on_device: bool
    """Whether the passes came from a GPU's memory, so that the results are wanted there."""
    by_name: dict[str, Part] = field(default_factory=dict)
    """The parts by name, starting with the colour. Other passes that are empty have no part."""
    sums: list[Sum] = field(default_factory=list)
    """The sums whose members are adjusted after denoising, so that they add up to the colour."""
    subtotals: list[Sum] = field(default_factory=list)
    """The sums whose whole is not denoised itself, but added up from its denoised members."""

    @property
    def summands(self) -> set[str]:
        return {name for each in self.sums for name in each.members}

    def change(self, name: str, **changes: Any) -> None:
        """Replace fields of the named part's picture."""
        part = self.by_name[name]
        self.by_name[name] = replace(part, picture=replace(part.picture, **changes))
