"""Passes that a File Output node has saved in files of their own: never denoised, but guides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import QuellError
from ..files.image import read_header
from ..files.layout import find_passes
from ..passes.names import holds_data
from ..passes.roles import could_be, find_role
from .inputs import Input

GUIDES = ("albedo", "normal")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MOST_WORDS = 4


@dataclass(frozen=True, eq=False)
class Content:
    """What the files of one sequence hold."""

    files: Sequence[Input]
    data: str | None
    """The name of the pass, if they hold data alone."""
    shot: tuple[Path, tuple[str, ...]]
    """Its folder, and the words that come before the pass's name."""
    has_albedo: bool = False


def content_of(files: Sequence[Input]) -> Content:
    path = files[0].path.absolute()
    # In `Depth/0001.exr` it is the folder that has the name.
    is_nameless = not _WORD.search(path.stem)
    words = tuple(_WORD.findall(path.parent.name if is_nameless else path.stem))
    folder = path.parent.parent if is_nameless else path.parent
    try:
        places = {
            n: place
            for each in find_passes(read_header(path)).values()
            for n, place in each.items()
        }
    except QuellError:  # Its turn will come, and tell why.
        places = {}
    has_albedo = any(could_be("albedo", name) for name in places)
    if len(places) > 1 and any(could_be("color", name) for name in places):
        return Content(files, None, (folder, words), has_albedo)
    for start in range(max(len(words) - _MOST_WORDS, 0), len(words)):
        if _is_data(name := " ".join(words[start:])):
            return Content(files, name, (folder, words[:start]))
    if places and not any(
        p.letters.startswith("rgb") or p.letters in "yi" for p in places.values()
    ):
        return Content(files, " ".join(words) or "data", (folder, ()))
    return Content(files, None, (folder, words), has_albedo)


def guides_for(picture: Content, others: Sequence[Content]) -> dict[str, Sequence[Input]]:
    """By role, from the data files of the same folder whose names begin most like the picture's."""
    folder, words = picture.shot
    near = [
        each
        for each in others
        if each.data and each.shot[0] == folder and words[: len(each.shot[1])] == each.shot[1]
        if (each.files[0].number is None) == (picture.files[0].number is None)
    ]
    by_name = {
        each.data: each.files for each in sorted(near, key=lambda c: len(c.shot[1])) if each.data
    }
    found = {role: find_role(role, by_name) for role in GUIDES if not picture.has_albedo}
    return {role: by_name[name] for role, name in found.items() if name and found["albedo"]}


def _is_data(name: str) -> bool:
    is_light = name.casefold() == "diffuse"  # Only V-Ray calls its albedo so.
    return holds_data(name) or (any(could_be(role, name) for role in GUIDES) and not is_light)
