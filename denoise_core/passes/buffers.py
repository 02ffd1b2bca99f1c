"""What was traced: the one thing that Blender, files and arrays all hand to the pipeline."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..filter.arrays import Array
from ..filter.picture import Kind
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import Indices
from . import names
from .filter_down import FilterDown
from .roles import Roles

Selection = str | tuple[str, ...]


class LazyPasses(Mapping[str, Array]):
    """Makes each array when it is asked for: most passes of a render never are."""

    def __init__(self, makers: Mapping[str, Callable[[], Array]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Array:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


@dataclass(frozen=True, eq=False)
class Atlas:
    """Islands together with what a mesh knows of them."""

    labels: Any
    with_seams: Collection[int] = ()
    beyond: Callable[[int, tuple[int, int], tuple[int, ...], int], Indices] | None = None
    """For a label, a box's corner and size, and a reach: the flat index of the texel that
    continues the surface at each place, or `NOWHERE`."""


@dataclass(frozen=True, eq=False)
class RenderBuffers:
    """The named passes of one view of one layer in one frame, with rows bottom-up as in Blender."""

    passes: Mapping[str, Array]
    """As traced, in memory or on disk. They are named without their layer or view."""
    roles: Roles
    number: int = 0
    layer: str = ""
    view: str = ""
    pixel_filter: PixelFilter | None = None
    """If the passes are subpixels: their scale, and how they become pixels."""
    samples: int | None = None
    """For a pixel of the output, if that is known."""
    shared_sample: Array | None = None
    """The colour of one further sample for each pixel of the output, which is the same sample in
    every frame. So it differs between two frames only where the scene does."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """What replaces Cycles' own fields for the layer, which tell of its last trace alone."""
    state: str = ""
    """The state of the scene that it was traced from, if known. Other states are not blended in."""
    averages_data: bool = False
    """The pixels that are kept get Cycles' means of motion and denoising depth over all their
    subpixels, in place of the value of one."""
    kind: Kind = Kind.COLOR
    """What the colour pass shows. It is a guide if that is to be denoised by itself."""
    hdr: bool = True
    """What the source says of its colour; it counts where the option is unset."""
    srgb: bool = False
    """Likewise."""
    straight_alpha: bool = False
    """Its source stores colour apart from alpha. That colour must not get the alpha's noise."""
    panorama: bool = False
    """Its left and right edges meet, whatever the `wrap` option says."""
    defocus: float | None = None
    """The diameter, in pixels, that depth of field gives a distant point, if that is known.
    Nothing else tells the scattered samples of bokeh from stars."""
    islands: Array | Atlas | None = None
    """For a bake: height x width labels of its UV islands (0 for none), or a mask of them all."""
    copies: names.Copies = field(default_factory=dict)
    aovs: Collection[str] = ()
    """The passes that shaders have written, whose names say nothing."""
    unrequested: Collection[str] = ()
    """The passes that were traced only to help the colour, and are never denoised themselves."""
    elsewhere: Collection[str] = ()
    """The passes of the render's other layers: the `passes` option may name them too."""
    selection: Selection | None = None
    """Its own value of the `passes` option."""
    is_disposable: bool = False
    """Nobody else needs its arrays, so results may take their place."""
    finite: set[tuple[str, int, int]] = field(default_factory=set, init=False)
    """The rows of passes that were searched for bad values, and have none."""

    @property
    def pixels(self) -> Mapping[str, Array]:
        """The passes at the output's size."""
        if self.pixel_filter is None:
            return self.passes
        return _lazily(FilterDown(self.passes, self.pixel_filter, self.copies, self.aovs))

    @property
    def with_noise(self) -> list[str]:
        """The passes that a denoiser would read: light and guides."""
        roles = self.roles
        own = roles.color, roles.noisy, roles.albedo, roles.normal, *self.copies.values()
        return [name for name in self.passes if name in own or names.is_lit(name)]

    def with_own_noise(self, clean: Array | None) -> Mapping[str, Array]:
        """The same for keeping, so that any denoiser can clean them later."""
        if self.pixel_filter is None:
            return self.passes
        down = FilterDown(self.passes, self.pixel_filter, self.copies, self.aovs)
        down = down.with_own_noise(self.noisy_name(self.roles.color), self.with_noise, clean)
        return _lazily(replace(down, normal=self.roles.normal) if self.averages_data else down)

    def noisy_name(self, name: str) -> str:
        """Where a pass's noisy pixels are: denoising in Blender moves them to another name."""
        if name == self.roles.color:
            return self.roles.noisy or name
        if names.meaning(name) == "shadowcatcher":
            copy = names.CYCLES_COPIES["Shadow Catcher"]
            return next(iter(names.matching(copy, self.passes)), name)
        return self.copies.get(name, name)

    def noisy(self, name: str) -> Array:
        """A pass before any denoising, at the output's size."""
        return self.pixels[self.noisy_name(name)]

    def traced(self, name: str, rows: slice = slice(None)) -> Array:
        """The same as it was traced. Of a pass on disk, only these rows are read."""
        return self.passes[self.noisy_name(name)][rows]


def _lazily(down: FilterDown) -> Mapping[str, Array]:
    return LazyPasses({name: partial(down, name) for name in down.passes})
