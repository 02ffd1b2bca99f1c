"""Finding data passes that a File Output node has saved in files of their own.

Such files are not denoised, but an albedo or a normal among them guides the pictures beside it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import QuellError
from ..files.encoding import holds_integers, signed_normal
from ..files.image import Header, read_header, read_image
from ..files.layout import Place, find_passes
from ..files.passes import pass_of
from ..filter.arrays import Array
from ..passes.names import (
    canonical,
    holds_no_light,
    is_color_pass,
    is_denoising_data,
    is_light_pass,
)
from ..passes.roles import could_be, find_role
from .arguments import GUIDES
from .inputs import Input
from .origin import is_output

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|(?<![^._ -])-\d+|\d+|[^\W\d_A-Za-z]+")
_VIEWS = ("l", "r", "left", "right")
_MOST_WORDS = 4
_GREY = re.compile("mist|alpha|z|.*depth|.*samplecount")
# A word that contains the name of a pass may be that pass (`worldnormal`) or not (`Paranormal`).
_LOOKALIKE = re.compile(".*(normal|depth).*|(crypto|denoising).+")
_PASS_WORD = re.compile(
    "(world|camera|object|screen|shading|bump|vray|denoising|z)*(normals?|z?depth)(map|pass|world)?"
    "|.*albedo.*|crypto(matte|object|material|asset).*"
)

ShotName = tuple[Path, tuple[str, ...]]
"""A folder, and the words and numbers of a file's name without those of its pass."""


class _Label(NamedTuple):
    """Words in a file's name, or in its folder's, that could name the pass that the file holds."""

    name: str = ""
    places: range = range(0)
    """The positions of these words among those of the file's name. Empty for a folder's label."""


@dataclass(frozen=True, eq=False)
class Content:
    """What the files of one sequence hold."""

    files: Sequence[Input]
    data: str | None
    """The name of the data pass that the files hold, or None if they hold a picture."""
    label: _Label
    has_albedo: bool = False


def contents_of(sequences: Sequence[Sequence[Input]], *, in_place: bool = False) -> list[Content]:
    """Decide for each sequence whether it holds a picture or a data pass.

    Its channels decide first, then its name and those of the other sequences, and last its pixels.
    """
    labels = [_labels(files[0].path) for files in sequences]
    passes: dict[ShotName, set[str]] = defaultdict(set)
    for files, own in zip(sequences, labels, strict=True):
        for label in own:
            for file in files:
                passes[_shot_name(file.path, label)].add(canonical(label.name))

    def is_sure(files: Sequence[Input], label: _Label) -> bool:
        """Return whether the label surely names a pass, so that the pixels need no checking.

        It does if the rest of the name is only a frame number or a view, or if another file has the
        same name with a different pass.
        """
        if _is_lookalike(label.name):
            return False
        names = [_shot_name(file.path, label) for file in files]
        return all(map(_is_frame_or_view, names[0][1])) or any(len(passes[n]) > 1 for n in names)

    return [
        _content(files, own, [label for label in own if is_sure(files, label)], in_place)
        for files, own in zip(sequences, labels, strict=True)
    ]


def guides_beside(contents: Sequence[Content]) -> dict[Path, dict[str, Path]]:
    """Find each picture's guide files, by role: data files named like it, but for the pass."""
    named: dict[ShotName, list[Input]] = defaultdict(list)
    frames: dict[tuple[Path, int | None], set[ShotName]] = defaultdict(set)
    pictures = [each for each in contents if not each.data]
    for picture in pictures:
        for file in picture.files:
            name = _shot_name(file.path, picture.label)
            # shot_beauty goes with shot_albedo, and with shot_beauty_albedo.
            for spelling in {name, _shot_name(file.path, _Label())}:
                named[spelling].append(file)
            frames[name[0], file.number].add(name)
    offers: dict[Input, dict[str, Input]] = defaultdict(dict)
    for each in contents:
        for file in each.files if each.data else ():
            name = _shot_name(file.path, each.label)
            # Albedo0001 also serves shot_0001, unless it could as well belong to another shot.
            fits = [name] if name in named else _holding(name, frames[name[0], file.number])
            for owner in named[fits[0]] if len(fits) == 1 else ():
                if name == fits[0] or each.data not in offers[owner]:
                    offers[owner][str(each.data)] = file
    return {
        path: guides
        for picture in pictures
        if not picture.has_albedo
        for path, guides in _guides(picture.files, offers).items()
    }


def _guides(
    files: Sequence[Input], offers: Mapping[Input, Mapping[str, Input]]
) -> dict[Path, dict[str, Path]]:
    """Choose the albedo and the normal of each file among the data files that match it.

    A frame that lacks a guide which its sequence has gets the path of the missing file, so that it
    fails rather than being denoised without that guide.
    """
    found: dict[Path, dict[str, Path]] = defaultdict(dict)
    names = {name for file in files for name in offers[file]}
    for role in GUIDES:
        if not (name := find_role(role, names)):
            break
        own = {file: offers[file][name] for file in files if name in offers[file]}
        model = next((guide for file, guide in own.items() if guide.number == file.number), None)
        for file in files:
            if file in own:
                found[file.path][role] = own[file].path
            elif model and file.number is not None:
                found[file.path][role] = model.frame(file.number)
    return {path: guides for path, guides in found.items() if "albedo" in guides}


def _holding(part: ShotName, names: Iterable[ShotName]) -> list[ShotName]:
    def holds(words: Iterator[str]) -> bool:
        return all(word in words for word in part[1])

    return [name for name in names if holds(iter(name[1]))]


def _content(
    files: Sequence[Input], labels: list[_Label], sure: list[_Label], in_place: bool
) -> Content:
    header = _a_header(files)
    layout = find_passes(header) if header else {}
    places = {name: place for each in layout.values() for name, place in each.items()}
    own = next((label for label in sure + labels if not _is_data(label.name)), _Label())
    picture = Content(files, None, own, any(could_be("albedo", name) for name in places))
    if len(places) > 1 and any(could_be("color", name) for name in places):
        return picture
    suspects = [label for label in sure + labels if _is_data(label.name)]
    lights = [place for name, place in places.items() if not _is_data(name)]
    colors = [p for p in lights if p.letters.startswith("rgb") or p.letters in "yi"]
    if places and not colors:
        suspects.append(_Label(next(iter(places))))
    elif suspects and suspects[0] not in sure:
        # In morning_mist_Image, the last word is the pass.
        ends_in_own = own in sure and own == labels[0] and all(each.places for each in suspects)
        if ends_in_own or (header and is_output(header)):
            return picture
        if header and (sample := _sample(header, colors[0])) is not None:
            suspects = [each for each in suspects if _may_hold(each.name, *sample, in_place)]
    return Content(files, suspects[0].name, suspects[0]) if suspects else picture


def _a_header(files: Sequence[Input]) -> Header | None:
    """Read the header of one file, starting in the middle since a shot may fade in from black."""
    middle = len(files) // 2
    for file in [*files[middle:], *files[:middle]]:
        # An unreadable file is skipped here. Its error is reported when it is denoised.
        with suppress(QuellError):
            return read_header(file.path)
    return None


def _sample(header: Header, place: Place) -> tuple[Array, bool] | None:
    """Read sample pairs of adjacent rows, and return them with whether the format is unsigned.

    Return None if the file is unreadable or too small.
    """
    try:
        pixels = pass_of(read_image(header.path), place)[..., :3]
    except QuellError:
        return None
    tops = np.arange(0, len(pixels) - 1, len(pixels) // 64 + 2)
    rows = np.nan_to_num(pixels[np.add.outer(tops, [0, 1]).ravel()].astype(np.float32))
    is_unsigned = holds_integers(header.specs[place.part]) or header.format == "hdr"
    return (rows.clip(-1e10, 1e10), is_unsigned) if rows[:, 1:].size else None


def _may_hold(name: str, rows: Array, is_unsigned: bool, in_place: bool) -> bool:
    """Return whether sample rows could be the data pass `name`.

    A colourful picture called `morning_mist`, for example, cannot be a mist pass.
    """
    plain, lit = canonical(name), rows.any(axis=2)
    needs_proof = _is_lookalike(name)
    if re.search("albedo|^crypto.", plain) and not needs_proof:
        return True
    if could_be("albedo", name) or is_color_pass(name) or not lit.any():
        return not needs_proof
    if (rows[lit] < -0.05).mean() > 0.1 or np.abs(rows).max() > 1e9:
        return True
    is_colored = bool(np.ptp(rows, axis=2).any() and rows.any(axis=(0, 1)).all())
    if "normal" in plain or could_be("normal", name):
        lengths = np.linalg.norm(signed_normal(rows, unsigned_format=is_unsigned), axis=2)
        are_units = rows.shape[2] == 3 and bool(np.median(np.abs(lengths[lit] - 1)) < 0.05)
        return are_units and (is_colored or not needs_proof)
    if needs_proof:  # A depth pass is grey, and its values are mostly larger than those of light.
        return not is_colored and (in_place or bool(np.median(rows[lit].max(axis=1)) > 1))
    # Measure noise with a mixed second difference: gradients cancel in it, and edges are few.
    bend = np.abs(np.diff(rows[::2] - rows[1::2], axis=1))
    is_noisy = (bend > 0.02 * np.abs(rows[::2, 1:])).any(axis=2).sum() > lit[::2].sum() / 4
    if is_colored:
        return not (is_noisy or _GREY.fullmatch(plain))
    return in_place or not is_noisy  # Depth of field makes data noisy too.


def _labels(path: Path) -> list[_Label]:
    """Find the words that could name a pass: from the end of the file's name, then its folder."""
    words = _words(path)[1]
    labels, end = [], len(words)
    while end:
        spans = (range(start, end) for start in range(max(end - _MOST_WORDS, 0), end))
        found = (_Label(" ".join(words[span.start : end]), span) for span in spans)
        label = next((each for each in found if _names_a_pass(each.name, words[end:])), None)
        labels += [label] if label else []
        end = label.places.start if label else end - 1
    return labels + [_Label(name) for name in [_folders_pass(path.absolute().parent)] if name]


def _names_a_pass(name: str, following: Collection[str] = ()) -> bool:
    if len(name) < 3 and not all(map(_is_frame_or_view, following)):
        return False  # A short word counts only at the end: the p of p01_shot is no pass.
    return (
        _is_data(name)
        or is_light_pass(name)
        or could_be("color", name)
        or name.lower() == "diffuse"
    )


def _is_data(name: str) -> bool:
    first, _, rest = (name := name.casefold()).partition(" ")
    # The patterns for these two prefixes match any ending, so the words after them have to decide.
    if rest and first.startswith(("denoising", "crypto")):
        return rest.startswith(("object", "material", "asset")) or _is_data(rest)
    if not rest and re.search("albedo|normal|depth", name):
        return True
    is_guide = any(could_be(role, name) for role in GUIDES)
    # Only V-Ray calls its albedo diffuse.
    return (holds_no_light(name) or is_guide) and name not in ("diffuse", "denoising")


def _is_lookalike(name: str) -> bool:
    word = name.casefold()
    is_known = _PASS_WORD.fullmatch(word) or is_denoising_data(word) or could_be("normal", word)
    return " " not in word and bool(_LOOKALIKE.fullmatch(word)) and not is_known


@lru_cache(maxsize=64)
def _folders_pass(folder: Path) -> str | None:
    name = " ".join(_WORD.findall(folder.name))
    return name if _names_a_pass(name) else None


def _words(path: Path) -> tuple[Path, list[str]]:
    """Return the shot's folder and the words of a file's name.

    A file with only a frame number or a view, as in `Depth/0001.exr`, takes its folder's words too.
    The shot's folder is then the one above, as it is when the folder is named after a pass.
    """
    folder, words = path.absolute().parent, _WORD.findall(path.stem)
    is_nameless = all(map(_is_frame_or_view, words))
    words = _WORD.findall(folder.name) * is_nameless + words
    words = [str(int(word)) if word[-1].isdecimal() else word for word in words]
    return folder.parent if is_nameless or _folders_pass(folder) else folder, words


def _shot_name(path: Path, label: _Label) -> ShotName:
    folder, words = _words(path)
    return folder, tuple(word for at, word in enumerate(words) if at not in label.places)


def _is_frame_or_view(word: str) -> bool:
    return word[-1].isdecimal() or word.casefold() in _VIEWS
