"""Finding the files that the user's paths, folders, globs and sequence patterns stand for."""

import glob
import os
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import QuellError
from ..files.atomic import canonical_path
from ..files.formats import FORMATS, format_of
from .sequences import Pattern, number_names, patterns_in

DEFAULT_FOLDER = "denoised"


@dataclass(frozen=True)
class Input:
    path: Path
    number: int | None
    below: Path = field(default=Path(), compare=False)
    """The file's folder, relative to the one that was searched. The output mirrors it."""
    is_named: bool = field(default=True, compare=False)
    """Whether the user named the file or its sequence, rather than a folder or a glob."""
    pattern: Pattern | None = field(default=None, compare=False)

    def frame(self, number: int) -> Path:
        """Return the path that another frame of this file's sequence would have."""
        assert self.pattern
        text = self.path.name.removeprefix(self.pattern.prefix).removesuffix(self.pattern.suffix)
        padded = replace(self.pattern, digits=len(text.lstrip("-")))
        return self.path.with_name(
            (padded if self.pattern.digits == 1 else self.pattern).name(number)
        )


def find_sequences(
    texts: Iterable[str], guides: Iterable[str] = (), outputs: Collection[str] | None = None
) -> list[list[Input]]:
    """Find the input files, and group them into sequences sorted by frame number.

    A file with no number is a sequence by itself. Folders and globs leave out the files in
    `guides`. Unless `outputs` is None, folders are searched recursively, skipping the folders that
    it lists.
    """
    ignored = {canonical_path(path) for text in guides for path in _guide_files(text)}
    files: dict[Path, Input] = {}
    numbered: dict[Path, tuple[Pattern, int]] = {}
    for text in texts:
        pattern, frames = _sequence(text)
        if pattern:
            numbered |= {canonical_path(path): (pattern, number) for number, path in frames.items()}
        for path in frames.values() or _files(text, ignored, outputs):
            below = path.parent.relative_to(text) if Path(text).is_dir() else Path()
            is_named = bool(pattern) or path == Path(text)
            files.setdefault(canonical_path(path), Input(path, None, below, is_named))
    names = defaultdict(list)
    for path in files.keys() - numbered.keys():
        names[path.parent].append(path.name)
    for folder, siblings in names.items():
        numbered |= {folder / name: found for name, found in number_names(siblings).items()}

    sequences: dict[object, list[Input]] = defaultdict(list)
    for canonical, file in files.items():
        pattern, number = numbered.get(canonical, (None, None))
        sequences[(canonical.parent, pattern) if pattern else canonical].append(
            replace(file, number=number, pattern=pattern)
        )
    return [sorted(each, key=lambda file: file.number or 0) for each in sequences.values()]


def guide_finder(text: str) -> Callable[[Input], Path]:
    """Return a function that finds an input's guide: the file `text`, or its matching frame."""
    pattern, frames = _sequence(text)
    if not pattern and not Path(text).exists():
        raise QuellError(f"There is no file or sequence {text}. Check the path.")

    def find(file: Input) -> Path:
        if not pattern:
            return Path(text)
        if file.number is None:
            raise QuellError(f"{file.path} has no frame number to look up in {text}. Name a file.")
        return frames.get(file.number) or Path(text).with_name(pattern.name(file.number))

    return find


def _guide_files(text: str) -> Iterable[Path]:
    return _sequence(text)[1].values() or [Path(text)]


def _sequence(text: str) -> tuple[Pattern | None, Mapping[int, Path]]:
    """Read the text as a sequence, and return its pattern and its files by frame number.

    There is no pattern if no frame matches, or if a file or folder has exactly that name.
    """
    path = Path(text)
    if not os.path.lexists(path) and path.parent.is_dir():
        for pattern in patterns_in(path.name):
            if frames := pattern.frames_among(file.name for file in path.parent.iterdir()):
                return pattern, {number: path.with_name(name) for number, name in frames.items()}
    return None, {}


def _files(text: str, ignored: Collection[Path], outputs: Collection[str] | None) -> list[Path]:
    path = Path(text)
    if os.path.lexists(path) and not path.is_dir():
        return [path]
    found = _walk(path, outputs) if text and path.is_dir() else _glob(path)
    images = [each for each in found if format_of(each) and not each.name.startswith(".")]
    images = [each for each in images if not each.is_dir() and canonical_path(each) not in ignored]
    if not images and text and path.is_dir():
        raise QuellError(f"The folder {text} has no images ({', '.join(FORMATS)}).")
    if not images:
        raise QuellError(f"There is no file, folder or sequence {text!r}. Check the path.")
    return sorted(images)


def _walk(root: Path, outputs: Collection[str] | None) -> Iterator[Path]:
    if outputs is None:
        yield from root.iterdir()
        return
    real_root, pending = root.resolve(), deque([root])
    seen = {*real_root.parents, *(Path(each).resolve() for each in outputs)} - {real_root}
    while pending:
        folder = pending.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(folder.iterdir()):
            if not path.is_dir():
                yield path
            elif path.name != DEFAULT_FOLDER and not path.name.startswith("."):
                # Links come last, so that a folder with two names is mirrored under its own.
                (pending.append if path.is_symlink() else pending.appendleft)(path)


def _glob(path: Path) -> list[Path]:
    """Expand a glob. Brackets are read as a set of letters, or literally if that finds nothing."""
    for pattern in (str(path), str(path).replace("[", "[[]")):
        if found := glob.glob(pattern, recursive=True):  # noqa: PTH207 (it may be absolute)
            return [Path(each) for each in found]
    return []
