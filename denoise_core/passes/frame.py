"""What every entry point hands to the denoiser, and what it gets back."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from ..backends.protocol import Image
from ..errors import QuellError
from ..filter.arrays import Array
from ..filter.islands import Atlas
from ..filter.subpixels import PixelFilter

Selection = str | tuple[str, ...]
Copies = Mapping[str, str]
"""By the name of a pass that the add-on has denoised, that of the noisy copy which it made."""


class LazyPasses(Mapping[str, Array]):
    """Makes each array when it is asked for: most passes of a file never are."""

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
class Subpixels:
    """A frame's passes as a render of N times the size would have them."""

    passes: Mapping[str, Array]
    filter: PixelFilter
    copies: Copies = field(default_factory=dict)


@dataclass(frozen=True)
class Roles:
    """Which of a frame's passes is which, by name."""

    color: str
    """The combined picture. The denoised one comes back under this name."""
    noisy: str | None = None
    """Where the noisy picture is, if `color` has been denoised already."""
    albedo: str | None = None
    normal: str | None = None
    vector: str | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """The named passes of one view of one layer, with rows bottom-up as in Blender."""

    passes: Mapping[str, Array]
    """Named without their layer or view. The mapping may load a pass only when asked for it."""
    roles: Roles
    number: int = 0
    layer: str = ""
    view: str = ""
    hdr: bool = True
    """What the source says of its colour; it counts where the option is unset."""
    srgb: bool = False
    """Likewise."""
    straight_alpha: bool = False
    """Its file stores colour apart from alpha. That colour must not get the alpha's noise."""
    panorama: bool = False
    """Its left and right edges meet, whatever the `wrap` option says."""
    neighbour_only: bool = False
    """It is there to steady the frames next to it, and gets no outcome of its own."""
    islands: Array | Atlas | None = None
    """For a bake: height x width labels of its UV islands (0 for none), or a mask of them all."""
    elsewhere: Collection[str] = ()
    """The passes of the render's other layers: the `passes` option may name them too."""
    selection: Selection | None = None
    """Its own value of the `passes` option."""
    subpixels: Subpixels | None = None
    """What `passes` were filtered down from. It is these that the networks see."""
    step: int = 1
    """How far apart the numbers of its shot's frames are."""
    is_disposable: bool = False
    """Its noisy pixels are not needed afterwards, so results may take their place."""
    copies: Copies = field(default_factory=dict)

    @property
    def traced(self) -> Mapping[str, Array]:
        """The passes at the size at which they were rendered."""
        return self.subpixels.passes if self.subpixels else self.passes

    @property
    def pixel_filter(self) -> PixelFilter | None:
        return self.subpixels.filter if self.subpixels else None


@dataclass(frozen=True, eq=False)
class Denoised:
    frame: Frame
    passes: Mapping[str, Image]
    """The passes to replace, each with the shape of the original."""
    warnings: tuple[str, ...] = ()
    backend: str = ""
    """Its name and its hardware."""


@dataclass(frozen=True, eq=False)
class Failed:
    frame: Frame
    error: QuellError
