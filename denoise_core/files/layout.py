"""How a file's channels group into passes, and its passes into layers and views."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..passes.roles import could_be
from .formats import EXR
from .image import Header

Key = tuple[str, str]
"""A layer and a view. Either may be empty."""

# The sets of channels that make one pass, each in its order. The first that is complete wins.
_SETS = ("rgba", "rgb", "xyzw", "xyz", "uvw", "uva", "xy", "uv")
_PBRT_NORMAL = re.compile("^(Ns?)([xyz])$", re.IGNORECASE)
_LETTERS = {"red": "r", "green": "g", "blue": "b", "alpha": "a"}


@dataclass(frozen=True)
class Place:
    """Where in a file a pass is stored."""

    part: int
    channels: tuple[int, ...]
    letters: str
    main: bool
    """Whether a viewer shows this pass: it is in the first part, with no layer in its names."""

    @property
    def is_picture(self) -> bool:
        return self.letters.startswith("rgb") or (self.main and self.letters in ("y", "i", "v"))


def find_passes(header: Header) -> dict[Key, dict[str, Place]]:
    """Group a file's channels into passes, by layer and view and then by name.

    The prefix before a pass's name counts as a layer only if a colour pass has that prefix too.
    """
    found = [each for part in range(len(header.specs)) for each in _passes_of(header, part)]
    layers = {
        name.rpartition(".")[0]
        for _, name, place in found
        if place.is_picture and could_be("color", name)
    }
    layout: dict[Key, dict[str, Place]] = defaultdict(dict)
    for view, full_name, place in found:
        layer, _, name = full_name.rpartition(".")
        if layer not in layers:
            layer, name = "", full_name
        passes = layout[layer, view]
        passes[f"{name} (part {place.part})" if name in passes else name] = place
    return dict(layout)


def _passes_of(header: Header, part: int) -> Iterator[tuple[str, str, Place]]:
    """Yield the view, dotted name and place of each pass in a part, except an EXR's integers."""
    spec, views = header.specs[part], _views(header, part)
    groups: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for index, channel in enumerate(spec.channelnames):
        if header.format != EXR or spec.channelformat(index).basetype != oiio.UINT32:
            view, group, suffix = _split(channel, views)
            groups[view, group][suffix] = index
    for (view, group), suffixes in groups.items():
        main = part == 0 and not group
        name = group or _part_name(header, part, view)
        by_letter = {_LETTERS.get(each.lower(), each.lower()): each for each in suffixes}
        letters = next((each for each in _SETS if set(each) <= by_letter.keys()), "")
        if letters:
            channels = tuple(suffixes.pop(by_letter[letter]) for letter in letters)
            unnamed = "RGBA" if letters == "rgb" else letters.upper()
            yield view, name or unnamed, Place(part, channels, letters, main)
        for suffix, index in suffixes.items():
            alone = name and not letters and len(suffixes) == 1
            single = name if alone else f"{group}.{suffix}" if group else suffix
            yield view, single, Place(part, (index,), suffix.lower(), main)


def _views(header: Header, part: int) -> Sequence[str]:
    """Return the views of a part. Channels that name no view belong to the first."""
    spec = header.specs[part]
    if own := spec.get_string_attribute("view"):
        return [own]
    if listed := spec.getattribute("multiView"):
        return [listed] if isinstance(listed, str) else list(listed)
    return [header.specs[0].get_string_attribute("view")]


def _split(channel: str, views: Sequence[str]) -> tuple[str, str, str]:
    *words, suffix = _PBRT_NORMAL.sub(r"\1.\2", channel).split(".")
    # OpenEXR's standard puts the view last in a channel's name, and Nuke puts it first.
    for position in (-1, 0):
        if words and words[position] in views:
            return words.pop(position), ".".join(words), suffix
    return views[0], ".".join(words), suffix


def _part_name(header: Header, part: int, view: str) -> str:
    if len(header.specs) == 1:
        return ""
    name = header.specs[part].get_string_attribute("oiio:subimagename")
    if header.format != EXR and not name:
        return f"page {part + 1}.RGBA"
    word = re.escape(view)
    return re.sub(rf"[._-]{word}$|^{word}([._-]|$)", "", name, count=1) if view else name
