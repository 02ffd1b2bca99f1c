"""Render buffers: the form in which Blender, files and arrays all hand passes to the pipeline."""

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
    """Passes whose arrays are made only when they are asked for, since most passes never are."""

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
    """The UV islands of a bake, and how they meet across the mesh's seams."""

    labels: Any
    with_seams: Collection[int] = ()
    beyond: Callable[[int, tuple[int, int], tuple[int, ...], int], Indices] | None = None
    """A function that looks across an island's seams. Given its label, the corner and size of a
    box, and a reach, it returns the flat index of the texel that continues the surface at each
    place in the box, or `NOWHERE`."""


@dataclass(frozen=True, eq=False)
class RenderBuffers:
    """The named passes of one view of one layer in one frame, with rows bottom-up as in Blender."""

    passes: Mapping[str, Array]
    """The passes as they were traced, in memory or on disk, named without their layer or view."""
    roles: Roles
    number: int = 0
    layer: str = ""
    view: str = ""
    pixel_filter: PixelFilter | None = None
    """The filter that makes pixels of the passes, and their scale, if they hold subpixels."""
    samples: int | None = None
    """The number of samples in a pixel of the output, if that is known."""
    shared_sample: Array | None = None
    """The colour of one further sample for each pixel of the output, which is the same sample in
    every frame. So it differs between two frames only where the scene does."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """Metadata to replace Cycles' own fields for the layer, which describe only its last trace."""
    state: str = ""
    """The state of the scene when it was traced, if known. Temporal denoising does not blend frames
    from different states."""
    averages_data: bool = False
    """Whether `with_own_noise` averages motion and denoising depth over a pixel's subpixels, as
    Cycles does, instead of taking the value of one subpixel."""
    kind: Kind = Kind.COLOR
    """What the colour pass shows: an albedo or a normal if such a guide is denoised by itself."""
    hdr: bool = True
    """Whether the source says that its colour is HDR. It applies if the `hdr` option is unset."""
    srgb: bool = False
    """Whether the source says that its colour is sRGB. It applies if the `srgb` option is unset."""
    straight_alpha: bool = False
    """Whether the source has straight alpha. Its colour must then not get the alpha's noise."""
    panorama: bool = False
    """Whether the left and right edges meet, even if the `wrap` option is `none`."""
    defocus: float | None = None
    """The diameter, in pixels, that depth of field gives a distant point, if that is known. It is
    the only way to distinguish the scattered samples of bokeh from stars."""
    islands: Array | Atlas | None = None
    """For a bake: height x width labels of its UV islands (0 for none), or a mask of them all."""
    copies: names.Copies = field(default_factory=dict)
    aovs: Collection[str] = ()
    """The shader AOVs among the passes. Their names say nothing about what they hold."""
    unrequested: Collection[str] = ()
    """The passes that were traced only to help the colour, and are never denoised themselves."""
    elsewhere: Collection[str] = ()
    """The passes of the render's other layers, which the `passes` option may name too."""
    selection: Selection | None = None
    """The passes to denoise in these buffers. If set, it overrides the `passes` option."""
    is_disposable: bool = False
    """Whether the caller is done with the arrays, so that results may overwrite them."""
    finite: set[tuple[str, int, int]] = field(default_factory=set, init=False)
    """The bands known to hold no NaN or Inf, as pass name, first row and end row."""

    @property
    def pixels(self) -> Mapping[str, Array]:
        """The passes at the output's size."""
        if self.pixel_filter is None:
            return self.passes
        return _lazily(FilterDown(self.passes, self.pixel_filter, self.copies, self.aovs))

    @property
    def noisy_pass_names(self) -> list[str]:
        """The passes that a denoiser would read: light and guides."""
        roles = self.roles
        own = roles.color, roles.noisy, roles.albedo, roles.normal, *self.copies.values()
        return [name for name in self.passes if name in own or names.has_noise(name)]

    def with_own_noise(self, clean: Array | None) -> Mapping[str, Array]:
        """Return the passes at the output's size, for keeping as noisy passes.

        Unlike in `pixels`, noise is not spread over neighbouring pixels, so that any denoiser can
        clean them later. `clean` is the denoised colour, if there is one.
        """
        if self.pixel_filter is None:
            return self.passes
        down = FilterDown(self.passes, self.pixel_filter, self.copies, self.aovs)
        down = down.with_own_noise(self.noisy_name(self.roles.color), self.noisy_pass_names, clean)
        return _lazily(replace(down, normal=self.roles.normal) if self.averages_data else down)

    def noisy_name(self, name: str) -> str:
        """Return the name that a pass's noisy pixels have, as denoising in Blender moves them."""
        if name == self.roles.color:
            return self.roles.noisy or name
        if names.canonical(name) == "shadowcatcher":
            copy = names.CYCLES_COPIES["Shadow Catcher"]
            return next(iter(names.matching(copy, self.passes)), name)
        return self.copies.get(name, name)

    def noisy(self, name: str) -> Array:
        """Return a pass as it was before any denoising, at the output's size."""
        return self.pixels[self.noisy_name(name)]

    def traced(self, name: str, rows: slice = slice(None)) -> Array:
        """Return rows of a noisy pass at the size it was traced. From disk, only those are read."""
        return self.passes[self.noisy_name(name)][rows]


def _lazily(down: FilterDown) -> Mapping[str, Array]:
    return LazyPasses({name: partial(down, name) for name in down.passes})
