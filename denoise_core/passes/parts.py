"""A frame taken apart: pictures for the network, and how they add up."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..backends.protocol import Image
from ..filter.guided import Guidance
from ..filter.picture import Picture
from ..filter.pictures import Cleaned, denoise_pictures
from ..filter.regions import Mask
from ..filter.runner import Runner
from ..monitor import Monitor
from .backplate import Backplate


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
    backplate: Backplate | None
    has_overflow: bool
    stays_on_device: bool
    """The passes came from a GPU's memory, and the results are wanted there."""
    by_name: dict[str, Part] = field(default_factory=dict)
    """The colour first. Empty ones are left out."""
    sums: list[Sum] = field(default_factory=list)
    """Their members are made to fit the colour."""
    subtotals: list[Sum] = field(default_factory=list)
    """Their wholes are made of their members."""

    def change(self, name: str, **changes: Any) -> None:
        """Of a part's picture."""
        part = self.by_name[name]
        self.by_name[name] = replace(part, picture=replace(part.picture, **changes))


def denoise(runner: Runner, parts: Parts, monitor: Monitor) -> dict[str, Cleaned]:
    pictures = [part.picture for part in parts.by_name.values()]
    cleaned = denoise_pictures(runner, parts.guidance, pictures, monitor)
    return dict(zip(parts.by_name, cleaned, strict=True))
