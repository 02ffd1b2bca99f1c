"""Trace files: one view layer of one frame as Cycles traced it, to be denoised later.

Each is an ordinary multilayer EXR of subpixels, with a part for each pass and a note.
"""

import json
import zlib
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import QuellError
from ..filter.arrays import Array
from ..filter.pixel_filter import PixelFilter
from ..options import Options
from .atomic import removing_stale_partials
from .formats import EXR
from .image import Header, Pixels, peek_header, read_header, read_parts
from .record import TRACE_NOTE
from .write import write_parts

FORMAT = 3
SHARED_SAMPLE = "(Shared Sample)"
"""The part that holds `RenderBuffers.shared_sample`, repeated for each subpixel."""
# Frames that differ in these settings cannot be in one shot, not even as a retake.
_OF_THE_SHOT = "the resolution", "the region", "the list of views", "denoising with Quell"

ViewPass = tuple[str, str]
"""A view and the name of a pass."""


@dataclass(frozen=True)
class TraceNote:
    take: str
    """A random ID that is new each time the frame is traced."""
    frame: int
    is_handle: bool
    """Whether the frame was traced only as a neighbour, and gets no output."""
    first: int
    last: int
    """`first` and `last` bound the frames that tracing the whole shot gives, handles included."""
    temporal: int
    subpixels: int
    filter_width: float
    samples: int | None
    aovs: list[str]
    settings: dict[str, object]
    """The render settings that shape the pixels."""
    animated: list[str]
    """The names of the settings that are animated, and so may differ from frame to frame."""
    source: str = ""
    """The name of the .blend file."""
    state: str = ""
    """A digest of the scene as the run began, the same for all frames. Empty in format 1."""
    digests: dict[str, str] = field(default_factory=dict)
    """Digests of the scene at this frame, after any handlers have run, by type of data-block."""
    shapes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Sums over the geometry at this frame, for each object whose changes no digest can detect."""
    defocus: float | None = None
    """The blur of a distant point, as in `RenderBuffers.defocus`. None in formats 1 and 2."""
    parts: list[tuple[str, str, list[str], int]] = field(default_factory=list)
    """The view, the pass, the channel names and the pixels' checksum of each part of the file."""

    def window(self, radius: int) -> range:
        """Return the frames that are needed to denoise this one: itself and its neighbours."""
        return range(max(self.frame - radius, self.first), min(self.frame + radius, self.last) + 1)

    @property
    def origin(self) -> str:
        """The state of the scene, for people to read."""
        return (
            f"{self.source or 'an unsaved file'} {self.state}" if self.state else "an unknown state"
        )

    def changes(self, digests: Mapping[str, str]) -> list[str]:
        """List the types of data-block whose digests differ. Without both sets, none count."""
        kinds = self.digests.keys() | digests.keys() if self.digests and digests else ()
        return sorted(each for each in kinds if self.digests.get(each) != digests.get(each))

    def objection(
        self,
        settings: Mapping[str, object],
        changes: Sequence[str],
        *,
        is_neighbour: bool,
        in_a_retake: bool,
    ) -> str | None:
        """Return why this frame does not fit a shot with these settings, or None if it does.

        The reason completes a sentence such as "Frame 3 ...". `changes` lists what differs between
        the frame's state of the scene and the shot's.
        """
        if self.is_handle and not is_neighbour:
            return "was traced only as a neighbour"
        for name, value in self.settings.items():
            is_animated = is_neighbour and name in self.animated
            may_differ = is_animated or (in_a_retake and name not in _OF_THE_SHOT)
            if not may_differ and settings.get(name, value) != value:
                return f"is from other render settings: {name} was {value}, not {settings[name]}"
        if changes and not in_a_retake:
            differing = ", ".join(changes)
            return f"is from another state of the scene ({self.origin}; it differs in: {differing})"
        return None

    def in_options(self, options: Options) -> Options:
        """Return the options with the subpixels and the filter width that were traced."""
        width = self.filter_width or options.filter_width
        return replace(options, subpixels=self.subpixels, filter_width=width)

    def pixel_filter(self, options: Options) -> PixelFilter | None:
        return PixelFilter.of(self.in_options(options)) if self.subpixels > 1 else None


def note_of(header: Header) -> TraceNote | None:
    """Return the note in a trace file's header, or None for any other file."""
    if not (text := header.specs[0].get_string_attribute(TRACE_NOTE)):
        return None
    try:
        fields = json.loads(text)
        if fields.pop("format") > FORMAT:
            raise QuellError(f"{header.path} was traced by a later version of Quell. Update it.")
        return TraceNote(**fields)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise _damaged(header) from None


def peek_note(path: Path) -> TraceNote | None:
    """Read a trace file's note. Return None for any other file, or a missing or unreadable one."""
    with suppress(QuellError):
        return note_of(header) if (header := peek_header(path)) else None
    return None


def is_intact(path: Path) -> bool:
    """Return whether the file is a trace file whose pixels all match their checksums."""
    with suppress(QuellError):
        if note := note_of(header := read_header(path)):
            deque(read_trace(header, note), maxlen=0)
            return True
    return False


def write_trace(
    path: Path,
    note: TraceNote,
    layer: str,
    passes: Mapping[ViewPass, Callable[[], Array]],
    letters: Mapping[str, str],
    exact: Container[str],
    metadata: Mapping[str, str],
) -> None:
    """Write a trace file. Passes not in `exact` are stored as half floats if their values fit."""
    specs, parts, kinds = [], [], []
    for (view, name), read in passes.items():
        pixels = read()
        kinds.append(np.float16 if name not in exact and _fits_half(pixels) else np.float32)
        stem = ".".join(filter(None, (layer, name, view)))
        kind, compression = ("half", "piz") if kinds[-1] is np.float16 else ("float", "zip")
        spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], kind)
        spec.channelnames = tuple(f"{stem}.{letter}" for letter in letters[name])
        spec.attribute("compression", compression)
        spec.attribute("oiio:subimagename", stem)
        if view:
            spec.attribute("view", view)
        specs.append(spec)
        parts.append((view, name, list(spec.channelnames), _checksum(_stored(pixels, kinds[-1]))))
    text = json.dumps({"format": FORMAT, **asdict(replace(note, parts=parts))})
    for key, value in {"BlenderMultiChannel": "Quell", **metadata, TRACE_NOTE: text}.items():
        specs[0].attribute(key, value)
    stored = (_stored(read(), kind) for read, kind in zip(passes.values(), kinds, strict=True))
    with removing_stale_partials([path]):
        write_parts(path, EXR, specs, stored)


def read_trace(
    header: Header, note: TraceNote, parts: Iterable[Pixels] | None = None
) -> Iterator[tuple[ViewPass, Array]]:
    """Yield each pass of a trace file, as stored but bottom-up, after verifying its checksum.

    `parts` are the file's pixels, if the caller has already read them.
    """
    if len(header.specs) != len(note.parts):
        raise _damaged(header)
    found = zip(header.specs, parts or read_parts(header), note.parts, strict=True)
    for spec, pixels, (view, name, channels, checksum) in found:
        ordered = pixels.take([spec.channelindex(each) for each in channels], axis=2)
        if _checksum(ordered) != checksum:  # OpenEXR decodes most damage without an error.
            raise _damaged(header)
        yield (view, name), ordered[::-1]


def shared_sample_in(part: Array, note: TraceNote) -> Array:
    return part[:: note.subpixels, :: note.subpixels].astype(np.float32)


def _fits_half(pixels: Array) -> bool:
    """Return whether half floats suit a pass: they end at 65504, and lose digits below 0.0001."""
    color = np.abs(pixels[..., :3])
    return bool(np.abs(pixels).max() < np.finfo(np.float16).max and not 0 < color.mean() < 1e-3)


def _stored(pixels: Array, kind: type) -> Pixels:
    return np.ascontiguousarray(pixels[::-1], kind)


def _checksum(pixels: Pixels) -> int:
    return zlib.crc32(pixels.data)


def _damaged(header: Header) -> QuellError:
    return QuellError(f"{header.path} is damaged, or was changed since. Trace its frame again.")
