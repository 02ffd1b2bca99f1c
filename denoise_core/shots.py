"""The Python interface for files: all that `quell denoise` does."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from .batch.jobs import Report
from .batch.plan import Request, plan_shots
from .batch.run import rehearse, run_plan
from .monitor import QUIET, Progress
from .options import Options

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class FileResult:
    """What became of one file. These are the fields of `--json`."""

    input: Path
    output: Path | None
    frame: int | None
    status: str
    message: str
    passes: tuple[str, ...]
    warnings: tuple[str, ...]
    backend: str | None
    guides: tuple[str, ...] = ()
    """Only in a dry run."""
    peak_memory: int | None = None
    """Only in a dry run, in MB."""

    @classmethod
    def of(cls, report: Report) -> "FileResult":
        output = None if report.status == "failed" else report.target
        told = report.status, report.message, report.passes, report.warnings, report.backend or None
        return cls(report.source, output, report.number, *told, report.guides, report.peak_memory)


def denoise_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    frames: str | Iterable[int] | int | None = None,
    recursive: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    in_place: bool = False,
    again: bool = False,
    drop: str | Iterable[str] = (),
    view: str | None = None,
    color: str | None = None,
    albedo: str | None = None,
    normal: str | None = None,
    vector: str | None = None,
    albedo_file: PathLike | None = None,
    normal_file: PathLike | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    on_result: Callable[[FileResult], object] | None = None,
    on_warning: Callable[[str], object] = QUIET.warn,
    **options: object,
) -> list[FileResult]:
    """Denoise files, folders and sequences. A file that fails has a result that says so."""
    checked = Options.of(**options)
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    names = {"color": color, "albedo": albedo, "normal": normal, "vector": vector}
    files = {"albedo": albedo_file, "normal": normal_file}
    dropped = drop.split(",") if isinstance(drop, str) else drop
    request = Request(
        [os.fspath(each) for each in several],
        None if output is None else os.fspath(output),
        _as_ranges(frames),
        overwrite,
        in_place,
        again,
        {role: name for role, name in names.items() if name},
        {role: os.fspath(path) for role, path in files.items() if path is not None},
        recursive=recursive,
        resume=resume,
        drop=tuple(filter(None, map(str.strip, dropped))),
        view=view,
    )
    progress = progress or QUIET.progress
    plan = plan_shots(request, checked, progress)
    for warning in plan.warnings:
        on_warning(warning)

    def tell(report: Report) -> None:
        if on_result:
            on_result(FileResult.of(report))

    if dry_run:
        reports = rehearse(plan, checked, tell)
    else:
        reports = run_plan(plan, checked, progress, tell, scheduler=scheduler)
    return [FileResult.of(report) for report in reports]


def _as_ranges(frames: str | Iterable[int] | int | None) -> str | None:
    if frames is None or isinstance(frames, str):
        return frames
    if isinstance(frames, range) and frames:  # It may be huge.
        return "{}..{}x{}".format(*sorted((frames[0], frames[-1])), abs(frames.step))
    return ",".join(map(str, frames)) if isinstance(frames, Iterable) else str(frames)
