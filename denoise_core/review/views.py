"""Finding the one shot that is to be reviewed, which may have files for each of its views."""

import re
from pathlib import Path

from ..batch.data_files import contents_of
from ..batch.inputs import Input, find_sequences
from ..errors import OptionError

Version = dict[int, Path]
"""The files of one version of a shot, by frame number."""
Views = dict[str, Version]
"""Each view's files, by the word that marks it in their paths. A lone sequence has the key ""."""

_SIDE = re.compile(r"(?<![a-z])(left|right|l|r)(?![a-z])", re.IGNORECASE)


def find_views(text: str) -> Views:
    """Find the files of the one shot in a folder, a glob or a pattern, grouped by view."""
    contents = contents_of(find_sequences([text]))
    shots = [each.files for each in contents if not each.data] or [each.files for each in contents]
    versions = [{file.number or 0: file.path for file in files} for files in shots]
    if len(shots) == 1:
        return {"": versions[0]}
    for reading in _by_side, _by_suffix:
        names, views = zip(*(reading(files[0]) for files in shots), strict=True)
        if len(set(names)) == 1 and len(set(views) - {""}) == len(shots):
            return dict(sorted(zip(views, versions, strict=True), key=lambda each: each[0]))
    firsts = ", ".join(files[0].path.name for files in shots[:5])
    raise OptionError(f"{text} holds several shots ({firsts}). Give one, as in shot_####.exr.")


def _by_side(file: Input) -> tuple[str, str]:
    """Split a file's path into the shot's path and a left or right view, which may be empty.

    It reads such paths as `shot_0001_L.exr`, `shot.left.0001.exr` and `left/1.exr`.
    """
    name = f"{file.pattern.prefix}#{file.pattern.suffix}" if file.pattern else file.path.name
    path = str(file.path.with_name(name))
    if not (sides := list(_SIDE.finditer(path))):
        return path, ""
    return path[: sides[-1].start()] + path[sides[-1].end() :], sides[-1][0]


def _by_suffix(file: Input) -> tuple[str, str]:
    """Split a file's path into the shot's path and the view's suffix after the frame number."""
    if not file.pattern:
        return str(file.path), ""
    view = file.pattern.suffix.removesuffix(file.path.suffix).strip("._- ")
    return str(file.path.with_name(f"{file.pattern.prefix}#{file.path.suffix}")), view
