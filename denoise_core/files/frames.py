"""Reading an image file, and the files of its guides, into `RenderBuffers`."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import QuellError
from ..filter.arrays import MAX_SIDE, Array
from ..filter.pixel_filter import PixelFilter
from ..monitor import REGION_WARNING
from ..passes.buffers import LazyPasses, RenderBuffers
from ..passes.roles import NOTHING, find_role, likely_normals
from . import encoding
from .image import Header, ImageFile, read_image
from .layout import Place, find_passes
from .passes import pass_of, premultiplied_pass_of, window_of
from .record import can_restart, noisy_copies
from .shrink import aligned, shrunk
from .survey import COMPOSITE, LayerView, guide_in, survey, title
from .traces import SHARED_SAMPLE, TraceNote, note_of, read_trace, shared_sample_in


@dataclass(frozen=True)
class PassChoice:
    """The user's choice of passes and guide files."""

    names: Mapping[str, str] = field(default_factory=dict)
    """The passes that the user has named, by role: color, albedo, normal or vector."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """The separate files that hold guides, by role: albedo or normal."""
    wanted: bool = True
    """Whether the network uses guides, so that a missing albedo deserves a warning."""


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A file in memory, with a frame for each of its pictures."""

    image: ImageFile
    pictures: Mapping[RenderBuffers, LayerView]
    warnings: tuple[str, ...]
    is_padded: bool
    """Whether the frames are padded to cover the display window as well as the data window."""
    trace: TraceNote | None

    def window(self, picture: LayerView) -> oiio.ImageSpec:
        """Return a spec whose data window is the area that the picture's frame covers."""
        return _window(self.image.header, picture, self.is_padded)


def read_frames(path: Path) -> list[RenderBuffers]:
    """Read a file whole, and return a frame for each view of each layer."""
    return list(read_source(path, PassChoice()).pictures)


def frames_in_outline(header: Header, guides: PassChoice) -> list[RenderBuffers]:
    """Return a file's frames with the names and roles of their passes, but no pixels."""
    chosen = {**guides.names, **dict.fromkeys(guides.files, NOTHING)}
    pictures, copies = survey(header, chosen), noisy_copies(header)
    everywhere = frozenset(name for each in pictures for name in each.places)
    return [
        RenderBuffers(
            dict.fromkeys(each.places, np.empty(0)),
            each.roles,
            0,
            each.layer,
            each.view,
            elsewhere=everywhere,
            copies=copies.get(each.layer, {}),
        )
        for each in pictures
    ]


def read_source(
    path: Path,
    guides: PassChoice,
    number: int = 0,
    pixel_filter: PixelFilter | None = None,
    *,
    is_in_a_shot: bool = False,
    disposable: bool = False,
) -> SourceFile:
    """Read a file and its guide files, and make a frame for each view of each layer.

    With a `pixel_filter` of several subpixels, the frames hold subpixels, and the source's `image`
    has the output's size. `is_in_a_shot` pads the frames to the display window, so that neighbours
    line up even if the data window follows an object. `disposable` lets results overwrite the
    pixels that were read.
    """
    is_fine = pixel_filter and pixel_filter.count > 1
    image = read_image(path, writeable=disposable and not is_fine)
    if note := note_of(image.header):
        deque(read_trace(image.header, note, image.parts), maxlen=0)
    if not (pixel_filter and is_fine):
        return _source(image, guides, number, None, is_in_a_shot)
    image = aligned(image, pixel_filter.count)
    pixel_filter = pixel_filter.wrapping(_is_panorama(image.header.specs[0]))
    source = _source(image, guides, number, pixel_filter, is_in_a_shot)
    return replace(source, image=shrunk(image, pixel_filter, note.aovs if note else ()))


def _window(header: Header, picture: LayerView, is_padded: bool) -> oiio.ImageSpec:
    spec = header.specs[picture.places[picture.roles.color].part]
    if not (is_padded and spec.full_width * spec.full_height):
        return spec
    padded = oiio.ImageSpec(spec)
    padded.roi = oiio.union(spec.roi, spec.roi_full)
    return padded if max(padded.width, padded.height) <= MAX_SIDE else spec


def _source(
    image: ImageFile,
    guides: PassChoice,
    number: int,
    pixel_filter: PixelFilter | None,
    is_padded: bool,
) -> SourceFile:
    note = note_of(image.header)
    others = {role: read_image(file) for role, file in guides.files.items()}
    pictures = {}
    # A guide that has its own file is not looked for in the colour's file.
    chosen = {**guides.names, **dict.fromkeys(guides.files, NOTHING)}
    surveyed, copies = survey(image.header, chosen), noisy_copies(image.header)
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
        if "albedo" in others and "normal" not in chosen:
            roles = replace(roles, normal=find_role("normal", picture.places))
        if roles.normal and not roles.albedo:
            raise QuellError("A normal needs an albedo. Give the albedo too, or neither.")
        if not can_restart(image.header):
            roles = replace(roles, noisy=None)
        readers = {roles.albedo: _albedo, roles.normal: _normal}
        window = _window(image.header, picture, is_padded)
        makers: dict[str, Callable[[], Array]] = {
            name: partial(readers.get(name, premultiplied_pass_of), *source, window)
            for name, source in sources.items()
        }
        shared = makers.pop(SHARED_SAMPLE, None)
        frame = RenderBuffers(
            LazyPasses(makers),
            roles,
            number,
            picture.layer,
            picture.view,
            hdr=not encoding.holds_integers(spec),
            srgb=encoding.is_srgb(spec),
            straight_alpha=encoding.has_straight_alpha(spec),
            panorama=_is_panorama(image.header.specs[0]),
            elsewhere=frozenset(
                name for other in surveyed if other is not picture for name in other.places
            ),
            copies=copies.get(picture.layer, {}),
            pixel_filter=pixel_filter,
            shared_sample=shared_sample_in(shared(), note) if shared and note else None,
            aovs=note.aovs if note else (),
            defocus=note.defocus if note else None,
            state=note.state if note else "",
            averages_data=bool(note),
            is_disposable=image.parts[0].flags.writeable,
        )
        pictures[frame] = picture
    return SourceFile(image, pictures, tuple(_warnings(image, pictures, guides)), is_padded, note)


def _warnings(
    image: ImageFile, frames: Mapping[RenderBuffers, LayerView], guides: PassChoice
) -> Iterator[str]:
    header = image.header
    for frame, picture in frames.items():
        where = title(frame.layer, frame.view) if len(frames) > 1 else ""
        if guides.wanted and not frame.roles.albedo and "albedo" not in guides.names:
            yield (
                f"{where}No albedo was found, so the colour is denoised without guides, which "
                "loses detail. Render an albedo and a normal, or name them with --albedo and "
                "--normal or with --albedo-file and --normal-file."
            )
        elif frame.roles.albedo and not frame.roles.normal and "normal" not in guides.names:
            likely = ", ".join(likely_normals(frame.passes))
            yield (
                f"{where}No normal was found, which loses detail. "
                + (
                    f"If one of these is it, name it with --normal: {likely}."
                    if likely
                    else "Render one."
                )
            )
        if _is_region(image, picture.places[frame.roles.color]):
            yield REGION_WARNING
    skipped = {layer for layer, _ in find_passes(header)} - {frame.layer for frame in frames}
    if COMPOSITE in skipped and "color" not in guides.names:
        yield f"The layer {COMPOSITE} is the compositor's result, and stays as it is."


def _is_region(image: ImageFile, place: Place) -> bool:
    """Return whether the data window cuts through the picture, as a render region does.

    A window that only crops away empty borders does not count.
    """
    spec = image.header.specs[place.part]
    if spec.roi == spec.roi_full:
        return False
    color, (window, display) = pass_of(image, place), (spec.roi, spec.roi_full)
    sides = [
        (window.ybegin > display.ybegin, color[-1]),
        (window.yend < display.yend, color[0]),
        (window.xbegin > display.xbegin, color[:, 0]),
        (window.xend < display.xend, color[:, -1]),
    ]
    return any(is_inside and line.any(axis=1).mean() > 0.5 for is_inside, line in sides)


def _is_panorama(spec: oiio.ImageSpec) -> bool:
    """Return whether the add-on marked the file as a panorama, or OpenEXR as a lat-long map."""
    environment = spec.get_string_attribute("textureformat") == "LatLong Environment"
    return environment or spec.get_string_attribute("quell/panorama") == "1"


def _check_size(role: str, header: Header, place: Place, color: oiio.ImageSpec) -> None:
    """Raise unless a guide has the colour's data window or its display window.

    Equal display windows are enough, since some renderers crop each file to its content.
    """
    guide = header.specs[place.part]
    if window_of(guide) != window_of(color) and _display(guide) != _display(color):
        raise QuellError(
            f"The passes differ in size: the colour has {color.width} x {color.height} pixels, "
            f"the {role} {header.path} has {guide.width} x {guide.height} pixels. "
            "Give passes of the same render."
        )


def _display(spec: oiio.ImageSpec) -> tuple[int, int, int, int]:
    return spec.full_x, spec.full_y, spec.full_width, spec.full_height


def _albedo(image: ImageFile, place: Place, window: oiio.ImageSpec) -> Array:
    values = pass_of(image, place, window)[..., :3]
    curved = encoding.is_srgb(image.header.specs[place.part])
    return encoding.srgb_to_linear(values) if curved else values


def _normal(image: ImageFile, place: Place, window: oiio.ImageSpec) -> Array:
    integers = encoding.holds_integers(image.header.specs[place.part])
    unsigned = integers or image.header.format == "hdr"
    return encoding.signed_normal(pass_of(image, place, window), unsigned_format=unsigned)
