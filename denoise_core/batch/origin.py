"""What an output was made from, so that a later run can tell whether it is stale."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import QuellError
from ..files.fields import change_field, read_field
from ..files.image import Header, read_header, read_image
from ..files.record import FROM_RENDER, is_fresh, read_record
from .arguments import ShotArguments
from .jobs import FileTask, Shot

_COPY = "c"


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    """Of the bytes of an input and of its guide files, so that a copy counts as the same."""
    state: tuple[int, ...]
    """Of the input, from before it was read."""

    @classmethod
    def of(cls, job: FileTask) -> "Fingerprint":
        state, guides = _state(job.source), (path for _, path in sorted(job.guide_files.items()))
        return cls(_digest(job.source, *guides), state)

    def check(self, job: FileTask) -> None:
        if _state(job.source) != self.state:
            raise QuellError(
                "It changed while it was being denoised, and stays as it is now. Run again."
            )


def made_from(arguments: ShotArguments, digests: Mapping[int, str]) -> dict[str, Any]:
    """For the record. The digests are of the frame and its neighbours, by distance in steps."""
    asked = {
        "passes": arguments.pass_names,
        "layers": dict(arguments.layers),
        "drop": arguments.drop,
        "view": arguments.view,
        "weights": arguments.options.weights and _digest(arguments.options.weights),
    }
    frames = {str(distance): digest for distance, digest in sorted(digests.items())}
    return {"frames": frames, **{name: value for name, value in asked.items() if value}}


def is_done(
    job: FileTask, shot: Shot, digest_of: Callable[[Path], str], size_of: Callable[[Path], object]
) -> bool:
    """Whether the output is whole, and is what denoising would give now.

    Both functions read an input. `size_of` gives None if it cannot be denoised.
    """
    assert job.target
    try:
        record = read_record(read_image(job.target).header) or {}
    except QuellError:
        return False
    used, now = (record.get("from") or {}).get("frames", {}), {}
    for each in shot.part([job]).jobs:
        distance = ((each.number or 0) - (job.number or 0)) // shot.span.step
        # A neighbour that was left out counts only once it would be used.
        if not used or str(distance) in used or size_of(each.source) == size_of(job.source):
            now[distance] = digest_of(each.source)
    return is_fresh(record, shot.arguments.options, made_from(shot.arguments, now))


def is_output(header: Header) -> bool:
    """Whether the command wrote it. A render that the add-on saved has a record too."""
    mark = read_field(header, FROM_RENDER)
    return read_record(header) is not None and (not mark or mark.endswith(_COPY))


def mark_as_copy(path: Path) -> None:
    """One byte tells the command's copy of a render from the render, which it must not replace."""
    header = read_header(path)
    if mark := read_field(header, FROM_RENDER):
        change_field(header, FROM_RENDER, mark[:-1] + _COPY)


def _state(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino


def _digest(*paths: Path) -> str:
    """A file that cannot be read counts as empty: reading it as an image will say why."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with suppress(OSError), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
