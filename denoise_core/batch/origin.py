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
from .jobs import FileJob, Shot

_COPY = "c"


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    """A hash of the input's bytes and its guide files', so that a copy counts as the same."""
    state: tuple[int, ...]
    """The input's size, modification time and inode, taken before it was read."""

    @classmethod
    def of(cls, job: FileJob) -> "Fingerprint":
        state, guides = _state(job.source), (path for _, path in sorted(job.guide_files.items()))
        return cls(_digest(job.source, *guides), state)

    def check(self, job: FileJob) -> None:
        if _state(job.source) != self.state:
            raise QuellError(
                "It changed while it was being denoised, and stays as it is now. Run again."
            )


def made_from(arguments: ShotArguments, digests: Mapping[int, str]) -> dict[str, Any]:
    """Describe the inputs and the arguments that an output is made from, for its record.

    `digests` holds those of the frame and its neighbours, by their distance in frame steps.
    """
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
    job: FileJob, shot: Shot, digest_of: Callable[[Path], str], size_of: Callable[[Path], object]
) -> bool:
    """Return whether the job's output is undamaged, and is what denoising would give now.

    `digest_of` and `size_of` give an input's digest and resolution. `size_of` gives None if the
    input cannot be denoised.
    """
    assert job.target
    try:
        record = read_record(read_image(job.target).header) or {}
    except QuellError:
        return False
    used, now = (record.get("from") or {}).get("frames", {}), {}
    for each in shot.part([job]).jobs:
        distance = ((each.number or 0) - (job.number or 0)) // shot.span.step
        # A neighbour that was left out makes the output stale only once it has become usable.
        if not used or str(distance) in used or size_of(each.source) == size_of(job.source):
            now[distance] = digest_of(each.source)
    return is_fresh(record, shot.arguments.options, made_from(shot.arguments, now))


def is_output(header: Header) -> bool:
    """Return whether Quell's command wrote the file.

    A record alone does not prove it, since a render that the add-on saved has one too.
    """
    mark = read_field(header, FROM_RENDER)
    return read_record(header) is not None and (not mark or mark.endswith(_COPY))


def mark_as_copy(path: Path) -> None:
    """Mark a copy of a render as the command's output, by changing one byte of its metadata.

    A later run may then replace the copy, but still refuses to replace the render itself.
    """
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
    """Hash the files' contents. Unreadable ones are skipped: loading them reports the error."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        with suppress(OSError), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
