"""Where each output goes, and the checks that no file is lost on the way."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from ..errors import OptionError
from ..files.atomic import canonical_path
from ..files.exr_header import newer_compression
from ..files.formats import FORMATS, MOVIES, WITH_RECORD, format_of
from ..files.image import peek_header
from .inputs import DEFAULT_FOLDER, Input
from .origin import is_output
from .sequences import patterns_in


def target_finder(
    output: str | None, inputs: list[Input], *, one_file: bool
) -> Callable[[Input], Path]:
    """Return a function that gives the output path for each input.

    `one_file` means that the user named a single file, so a lone # in the output is taken
    literally.
    """
    if not output:
        return lambda file: file.path.parent / DEFAULT_FOLDER / file.path.name
    path = Path(output)
    if path.is_dir() or output.endswith(("/", os.sep)):
        return lambda file: path / file.below / file.path.name
    patterns = [each for each in patterns_in(path.name) if each.digits > 1 or not one_file]
    if not format_of(path) and path.suffix.lower() not in _suffixes(inputs):
        is_suffix = re.fullmatch(r"\.[A-Za-z]{2,4}", path.suffix) or path.suffix.lower() in MOVIES
        if is_suffix or any(p.digits > 1 for p in patterns):
            raise OptionError(
                f"The output {output} is in no format that Quell writes ({', '.join(FORMATS)}). "
                "For a movie, use quell review. For a folder, end it with a slash."
            )
        return lambda file: path / file.below / file.path.name

    def find(file: Input) -> Path:
        if not patterns:
            return path
        if file.number is None:
            raise OptionError(f"{file.path} has no frame number for {output}. Give a folder.")
        return path.parent / file.below / patterns[0].name(file.number)

    return find


def check_targets(targets: Mapping[Path, Path], inputs: Iterable[Path], *, in_place: bool) -> None:
    """Raise if an output would overwrite an input, or if two inputs would share an output.

    `targets` holds the outputs by their source. `inputs` are all files of the shots, even those
    that will not be read.
    """
    writers: dict[object, Path] = {}
    precious = {_identity(path): path for path in inputs}
    for source, target in targets.items():
        identity = _identity(target)
        if identity in precious and not in_place:
            raise OptionError(
                f"The output {target} would overwrite the input {precious[identity]}. "
                "Give another output, or --in-place to replace the inputs."
            )
        if writers.setdefault(_spelling(target), source) != source:
            raise OptionError(
                f"{writers[_spelling(target)]} and {source} would both be written to {target}. "
                "Give a folder or a pattern that tells them apart, or leave the output out."
            )


def refuse_to_overwrite(targets: Iterable[Path], *, resume: bool) -> None:
    """Raise if an output would replace a file that Quell's command did not write.

    With `resume`, a file that is no image at all may be replaced, as it may be a damaged output.
    """

    def is_foreign(path: Path) -> bool:
        if header := peek_header(path):
            return not is_output(header)
        return not resume or not os.access(path, os.R_OK) or bool(newer_compression(path))

    if foreign := list(filter(is_foreign, filter(is_taken, targets))):
        others = f" (and {len(foreign) - 1} more)" * (len(foreign) > 1)
        why = "is no frame that Quell wrote"
        if format_of(foreign[0]) not in WITH_RECORD:
            why = "its format does not tell whether Quell wrote it"
        raise OptionError(
            f"The output {foreign[0]}{others} exists, and {why}. "
            "Give another output, or --overwrite to replace it."
        )


def is_taken(target: Path) -> bool:
    """Return whether a file with content is there.

    An empty file does not count: Blender and render managers leave those as placeholders.
    """
    return target.is_file() and target.stat().st_size > 0


def links_among(paths: Collection[Path]) -> dict[Path, Path]:
    """Find the paths that are symbolic links to another of the paths, and map each to that one."""
    spelt, found = {_spelling(path): path for path in paths}, {}
    for path in filter(Path.exists, paths):
        hop = path
        while hop.is_symlink() and path not in found:
            hop = hop.parent / hop.readlink()
            if _spelling(hop) in spelt:
                found[path] = spelt[_spelling(hop)]
    return found


def _suffixes(inputs: Iterable[Input]) -> set[str]:
    """Return the suffix that all inputs share, if any.

    An output may keep its input's format, even one that Quell cannot convert to.
    """
    suffixes = {file.path.suffix.lower() for file in inputs}
    return suffixes - {""} if len(suffixes) == 1 else set()


def _identity(path: Path) -> object:
    """Return a key that all paths to one file share, despite links, mounts, `..` or letter case."""
    try:
        status = Path(os.path.realpath(path)).stat()
    except OSError:
        return _spelling(path)
    return (status.st_dev, status.st_ino) if status.st_ino else _spelling(path)


def _spelling(path: Path) -> str:
    real = str(canonical_path(path))
    return real if sys.platform == "linux" else real.casefold()
