"""The work for each file, and the report on it. These travel to a farm's workers and back."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class FileTask:
    source: Path
    target: Path | None
    """None for a file that is read only to steady its neighbours."""
    number: int | None = None
    pass_names: Mapping[str, str] = field(default_factory=dict)
    guide_files: Mapping[str, Path] = field(default_factory=dict)
    again: bool = False
    """Denoise it even if Quell already has."""
    layers: Mapping[str, str | tuple[str, ...] | None] = field(default_factory=dict)
    step: int = 1
    """Between the numbers of its sequence."""
    drop: tuple[str, ...] = ()
    view: str | None = None


@dataclass(frozen=True)
class Shot:
    """Files of one sequence, with rising numbers."""

    jobs: tuple[FileTask, ...]
    span: range
    """From the first to the last number of the whole sequence, in its steps."""

    @property
    def wanted(self) -> list[FileTask]:
        return [job for job in self.jobs if job.target]

    def part(self, wanted: Sequence[FileTask], radius: int) -> "Shot":
        """What it takes to write some of the files exactly as the whole shot would."""
        places: set[int] = set()
        reach = radius * self.span.step
        for number in map(_number, wanted):
            first = bisect_left(self.jobs, number - reach, key=_number)
            places.update(range(first, bisect_right(self.jobs, number + reach, key=_number)))
        sources = {job.source for job in wanted}
        near = (self.jobs[place] for place in sorted(places))
        jobs = (job if job.source in sources else replace(job, target=None) for job in near)
        return Shot(tuple(jobs), self.span)


def _number(job: FileTask) -> int:
    return job.number or 0


@dataclass(frozen=True)
class Report:
    source: Path
    target: Path | None
    number: int | None
    status: Literal["denoised", "skipped", "failed", "planned"]
    message: str = ""
    """Why it failed or was skipped."""
    warnings: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    backend: str = ""
    """What denoised it, and on what."""
    guides: tuple[str, ...] = ()
    peak_memory: int | None = None


def failure(job: FileTask, message: str) -> Report:
    return Report(job.source, job.target, job.number, "failed", message)


def summary(files: Sequence[tuple[Path, str]]) -> str:
    """Of each file's path and status."""
    counts = Counter(status for _, status in files)
    done = (
        f"Would denoise {counts['planned']}"
        if counts["planned"]
        else f"Denoised {counts['denoised']}"
    )
    text = f"{done} of {len(files)} file{'s' * (len(files) != 1)}"
    if counts["skipped"]:
        text += f", skipped {counts['skipped']}"
    if failed := [path.name for path, status in files if status == "failed"]:
        text += f". Failed: {', '.join(failed)}"
    return text + "."
