"""From an image file, and the files of its guides, to frames."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import QuellError
from ..filter.arrays import Array
from ..passes.frame import Frame
from ..passes.roles import NOTHING
from . import encoding
from .image import Header, ImageFile, read_image
from .layout import Place
from .passes import Passes, pass_of, window_of
from .survey import Picture, guide_in, survey


@dataclass(frozen=True)
class Guides:
    """What the user has said about the passes."""

    names: Mapping[str, str] = field(default_factory=dict)
    """By role: color, albedo, normal or vector."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """By role: albedo or normal."""


@dataclass(frozen=True, eq=False)
class Source:
    """A file in memory, with a frame for each of its pictures."""

    image: ImageFile
    pictures: Mapping[Frame, Picture]


def read_frames(path: Path) -> list[Frame]:
    """A frame for each view of each layer. The file is read whole, and closed."""
    return list(read_source(path, Guides()).pictures)


def read_source(path: Path, guides: Guides, number: int = 0) -> Source:
    image = read_image(path)
    others = {role: read_image(file) for role, file in guides.files.items()}
    pictures = {}
    surveyed = survey(image.header, _chosen(guides))
    for picture in surveyed:
        spec = image.header.specs[picture.places[picture.roles.color].part]
        sources = {name: (image, place) for name, place in picture.places.items()}
        roles = picture.roles
        for role, other in others.items():
            key = picture.layer, picture.view
            place = guide_in(other.header, role, guides.names.get(role), key)
            _check_size(role, other.header, place, spec)
            sources[f"{role} file"] = other, place
            roles = replace(roles, **{role: f"{role} file"})
        if roles.normal and not roles.albedo:
            raise QuellError("A normal needs an albedo. Give the albedo too, or neither.")
        readers = {roles.albedo: _albedo, roles.normal: _normal}
        makers: dict[str, Callable[[], Array]] = {
            name: partial(readers.get(name, _light), *source, spec)
            for name, source in sources.items()
        }
        frame = Frame(
            Passes(makers),
            roles,
            number,
            picture.layer,
            picture.view,
            hdr=not encoding.holds_integers(spec),
            srgb=encoding.is_srgb(spec),
            panorama=spec.get_string_attribute("textureformat") == "LatLong Environment",
            elsewhere=frozenset(
                name for other in surveyed if other is not picture for name in other.places
            ),
        )
        pictures[frame] = picture
    return Source(image, pictures)


def _chosen(guides: Guides) -> dict[str, str]:
    """A role that has a file is not looked for in the colour's own."""
    return {**guides.names, **dict.fromkeys(guides.files, NOTHING)}


def _check_size(role: str, header: Header, place: Place, color: oiio.ImageSpec) -> None:
    """Renderers crop each file to what it shows, so equal display windows are enough."""
    guide = header.specs[place.part]
    if window_of(guide) != window_of(color) and _display(guide) != _display(color):
        raise QuellError(
            f"The passes differ in size: the colour has {color.width} x {color.height} pixels, "
            f"the {role} {header.path} has {guide.width} x {guide.height} pixels. "
            "Give passes of the same render."
        )


def _display(spec: oiio.ImageSpec) -> tuple[int, int, int, int]:
    return spec.full_x, spec.full_y, spec.full_width, spec.full_height


def _light(image: ImageFile, place: Place, window: oiio.ImageSpec) -> Array:
    values = pass_of(image, place, window)
    if place.letters == "rgba" and encoding.has_straight_alpha(image.header.specs[place.part]):
        return encoding.premultiplied(values)
    return values


def _albedo(image: ImageFile, place: Place, window: oiio.ImageSpec) -> Array:
    values = pass_of(image, place, window)[..., :3]
    curved = encoding.is_srgb(image.header.specs[place.part])
    return encoding.srgb_to_linear(values) if curved else values


def _normal(image: ImageFile, place: Place, window: oiio.ImageSpec) -> Array:
    integers = encoding.holds_integers(image.header.specs[place.part])
    unsigned = integers or image.header.format == "hdr"
    return encoding.signed_normal(pass_of(image, place, window), unsigned_format=unsigned)
