"""Denoising shots of trace files, which record their subpixels and need all their neighbours."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..errors import OptionError, QuellError
from ..files.image import peek_header
from ..files.retakes import Retakes
from ..files.traces import TraceNote, peek_note
from ..options import Options
from .jobs import FileJob, Shot


def as_traced(shot: Shot) -> tuple[Shot, list[str]]:
    """Adapt a shot of trace files to how it was traced, and return it with any warnings.

    The options take the files' subpixels, and handles get no output. Other shots are unchanged.
    """
    first = next((job.source for job in shot.wanted if peek_header(job.source)), None)
    if not (first and (note := peek_note(first))):
        return shot, []
    arguments, options = shot.arguments, shot.arguments.options
    if arguments.in_place:
        raise OptionError("Denoising trace files in place would lose them. Give an output.")
    if options.subpixels not in (1, note.subpixels):
        raise OptionError(f"The trace files have {note.subpixels} subpixels. Leave out the option.")
    jobs = (
        replace(job, target=None)
        if job.target and shot.jobs[1:] and _is_handle(job.source)
        else job
        for job in shot.jobs
    )
    arguments = replace(arguments, options=note.in_options(options))
    alone = f"The frames were traced for --temporal {note.temporal}, but are denoised one by one."
    warnings = [alone] if note.temporal and not options.temporal else []
    return replace(shot, jobs=tuple(jobs), arguments=arguments), warnings


def check_subpixels(job: FileJob, note: TraceNote | None, options: Options) -> None:
    if note and (note.subpixels, note.in_options(options)) != (options.subpixels, options):
        raise QuellError(f"{job.source} has other subpixels than the shot's first trace file.")


def lacking_neighbours(
    path: Path,
    own: TraceNote,
    radius: int,
    read: Mapping[int, TraceNote],
    unusable: Mapping[int | None, str],
) -> Iterator[str]:
    """Yield a reason for each neighbour that a trace file needs, but is missing or does not match.

    `read` holds the notes of the files that were read, and `unusable` the errors of the others.
    Both are by frame number.
    """
    retaken = Retakes(path.parent, path.name.partition(".")[0]).states().values()
    for number in own.window(radius):
        if not (note := read.get(number)):
            yield f"It needs frame {number}. {unusable.get(number, 'That trace file is missing.')}"
            continue
        changes = note.changes(own.digests) if note.state != own.state else []
        is_meant = bool(changes) and (note.state in retaken or own.state in retaken)
        if why := note.objection(own.settings, changes, is_neighbour=True, in_a_retake=is_meant):
            yield f"Frame {number} {why}."


def _is_handle(path: Path) -> bool:
    return bool((note := peek_note(path)) and note.is_handle)
