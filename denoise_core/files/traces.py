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
from .atomic import sweeping
from .formats import EXR
from .image import Header, Pixels, peek_header, read_header, read_parts
from .record import TRACE_NOTE
from .write import write_parts

FORMAT = 3
SHARED_SAMPLE = "(Shared Sample)"
"""The part that holds `RenderBuffers.shared_sample`, repeated for each subpixel."""
# Frames in which these differ cannot be in one shot, not even as a retake.
_OF_THE_SHOT = "the resolution", "the region", "the list of views", "denoising with Quell"

ViewPass = tuple[str, str]
"""A view and the name of a pass."""


@dataclass(frozen=True)
class TraceNote:
    take: str
    """It differs each time that a frame is traced."""
    frame: int
    is_handle: bool
    """It lies outside the shot, and is there only as a neighbour."""
    first: int
    last: int
    """The frames that tracing the whole shot gives, with its handles."""
    temporal: int
    subpixels: int
    filter_width: float
    samples: int | None
    aovs: list[str]
    settings: dict[str, object]
    """The render settings that shape the pixels."""
    animated: list[str]
    """Those of them that may differ from frame to frame."""
    source: str = ""
    """The name of the .blend file."""
    state: str = ""
    """A digest of the scene as the run began, the same for all frames. Format 1 has none."""
    digests: dict[str, str] = field(default_factory=dict)
    """By type of data-block, the scene at this frame, which handlers may have set up."""
    shapes: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By object, sums over the geometry at this frame, where no digest can tell of a change."""
    defocus: float | None = None
    """As in `RenderBuffers`. Formats 1 and 2 have none."""
    parts: list[tuple[str, str, list[str], int]] = field(default_factory=list)
    """For each: its view, its pass, its channels and the checksum of its pixels."""

    def window(self, radius: int) -> range:
        """The frames that finishing this one takes."""
        return range(max(self.frame - radius, self.first), min(self.frame + radius, self.last) + 1)

    @property
    def origin(self) -> str:
        """The state of the scene, for people to read."""
        return (
            f"{self.source or 'an unsaved file'} {self.state}" if self.state else "an unknown state"
        )

    def changes(self, digests: Mapping[str, str]) -> list[str]:
        """The types of data-block that differ in these digests, as far as both are known."""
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
        """Why it does not belong to a shot with these settings, as the end of a sentence.

        `changes` is what differs between its state of the scene and the shot's.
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
        """With the subpixels that the file has."""
        width = self.filter_width or options.filter_width
        return replace(options, subpixels=self.subpixels, filter_width=width)

    def pixel_filter(self, options: Options) -> PixelFilter | None:
        return PixelFilter.of(self.in_options(options)) if self.subpixels > 1 else None


def note_of(header: Header) -> TraceNote | None:
    """None unless it is a trace file."""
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
    """None also where there is no file, or reading it would fail."""
    with suppress(QuellError):
        return note_of(header) if (header := peek_header(path)) else None
    return None


def is_intact(path: Path) -> bool:
    """Whether all its pixels are as they were written."""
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
    """Passes that are not `exact` are stored in 16 bits where that holds their values."""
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
    with sweeping([path]):
        write_parts(path, EXR, specs, stored)


def read_trace(
    header: Header, note: TraceNote, parts: Iterable[Pixels] | None = None
) -> Iterator[tuple[ViewPass, Array]]:
    """One pass after another, as stored but bottom-up. `parts` are its pixels, if they are read."""
    if len(header.specs) != len(note.parts):
        raise _damaged(header)
    found = zip(header.specs, parts or read_parts(header), note.parts, strict=True)
    for spec, pixels, (view, name, channels, checksum) in found:
        ordered = pixels.take([spec.channelindex(each) for each in channels], axis=2)
        if _checksum(ordered) != checksum:  # OpenEXR decodes most damage without a word.
            raise _damaged(header)
        yield (view, name), ordered[::-1]


def shared_sample_in(part: Array, note: TraceNote) -> Array:
    return part[:: note.subpixels, :: note.subpixels].astype(np.float32)


def _fits_half(pixels: Array) -> bool:
    """Its largest number is 65504, and below 0.0001 it loses digits."""
    color = np.abs(pixels[..., :3])
    return bool(np.abs(pixels).max() < np.finfo(np.float16).max and not 0 < color.mean() < 1e-3)


def _stored(pixels: Array, kind: type) -> Pixels:
    return np.ascontiguousarray(pixels[::-1], kind)


def _checksum(pixels: Pixels) -> int:
    return zlib.crc32(pixels.data)


def _damaged(header: Header) -> QuellError:
    return QuellError(f"{header.path} is damaged, or was changed since. Trace its frame again.")
