"""The job for each file, and its result. Both are pickled when a shot runs on a farm."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from .arguments import ShotArguments

Status = Literal["denoised", "skipped", "failed", "planned"]


@dataclass(frozen=True)
class FileResult:
    """What became of one file. These are the fields of `--json`."""

    input: Path
    output: Path | None
    frame: int | None
    status: Status
    message: str = ""
    """Why the file failed or was skipped."""
    passes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    backend: str | None = None
    guides: tuple[str, ...] = ()
    """The passes and files that would guide the denoising. Only a dry run sets it."""
    peak_memory: int | None = None
    """The estimated peak of main memory, in MB. Only a dry run sets it."""


OnResult = Callable[[FileResult], object]


@dataclass(frozen=True)
class FileJob:
    source: Path
    target: Path | None
    """Where to write the output, or None if the file is read only as a neighbour."""
    number: int | None
    guide_files: Mapping[str, Path]

    def result(self, status: Status, message: str = "", **more: Any) -> FileResult:
        output = None if status == "failed" else self.target
        return FileResult(self.source, output, self.number, status, message, **more)


@dataclass(frozen=True)
class Shot:
    """Files of one sequence, with rising numbers."""

    jobs: tuple[FileJob, ...]
    span: range
    """The frame numbers of the whole sequence, from its first to its last, with its step."""
    arguments: ShotArguments

    @property
    def wanted(self) -> list[FileJob]:
        return [job for job in self.jobs if job.target]

    def part(self, wanted: Sequence[FileJob]) -> "Shot":
        """Return a shot that writes only the `wanted` files, with the neighbours that they need.

        Their outputs are exactly those that the whole shot would give.
        """
        indices: set[int] = set()
        reach = self.arguments.options.temporal * self.span.step
        for number in map(_number, wanted):
            first = bisect_left(self.jobs, number - reach, key=_number)
            indices.update(range(first, bisect_right(self.jobs, number + reach, key=_number)))
        sources = {job.source for job in wanted}
        near = (self.jobs[index] for index in sorted(indices))
        jobs = (job if job.source in sources else replace(job, target=None) for job in near)
        return replace(self, jobs=tuple(jobs))


def _number(job: FileJob) -> int:
    return job.number or 0


def summary(results: Sequence[FileResult]) -> str:
    counts = Counter(each.status for each in results)
    done = (
        f"Would denoise {counts['planned']}"
        if counts["planned"]
        else f"Denoised {counts['denoised']}"
    )
    text = f"{done} of {len(results)} file{'s' * (len(results) != 1)}"
    if counts["skipped"]:
        text += f", skipped {counts['skipped']}"
    if failed := [each.input.name for each in results if each.status == "failed"]:
        text += f". Failed: {', '.join(failed)}"
    return text + "."
