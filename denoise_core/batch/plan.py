"""From arguments to a plan: every check that needs no pixels happens here, before any work."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

from ..errors import OptionError, QuellError
from ..files.color import find_view
from ..files.convert import FOR_DISPLAY
from ..files.formats import format_of
from ..monitor import QUIET, Progress
from .arguments import GUIDES, ShotArguments
from .data_files import Content, contents_of, guides_beside
from .inputs import Input, find_sequences, guide_finder
from .jobs import FileJob, FileResult, Shot
from .origin import Fingerprint, is_done
from .per_file import OpenFile, load
from .sequences import missing_frames, parse_frames, span_of
from .targets import check_targets, is_taken, links_among, refuse_to_overwrite, target_finder
from .trace_files import as_traced

_IF_PICTURE = "If it is a picture, name it alone: as a file, or as in shot_####.exr."


@dataclass(frozen=True)
class Plan:
    shots: tuple[Shot, ...]
    known_results: tuple[FileResult, ...]
    """The results known before any work: those of skipped files and of missing frames."""
    warnings: tuple[str, ...]

    @property
    def wanted(self) -> list[FileJob]:
        return [job for shot in self.shots for job in shot.wanted]


def plan_shots(arguments: ShotArguments, progress: Progress = QUIET.progress) -> Plan:
    """Find and check the files, and decide which of them to denoise.

    `progress` is only ever called with 0, to give the caller a chance to cancel.
    """
    if not arguments.inputs:
        raise OptionError("There is no input. Give a file, a folder or a sequence.")
    ranges = None if arguments.frames is None else parse_frames(arguments.frames)
    outputs = [arguments.output] if arguments.output else []
    found = find_sequences(
        arguments.inputs, arguments.guide_files.values(), outputs if arguments.recursive else None
    )
    contents = contents_of(found, in_place=arguments.in_place)
    pictures, data = _without_data(contents)
    files = [file for each in pictures for file in each.files]
    wanted = files if ranges is None else _in_ranges(files, ranges, arguments)
    targets = _targets(arguments, wanted)
    links = links_among(targets) if arguments.in_place else {}
    targets = {source: target for source, target in targets.items() if source not in links}
    beside = guides_beside(contents)
    wholes = [_shot(arguments, each.files, beside, targets) for each in pictures]
    guides = {path for shot in wholes for job in shot.jobs for path in job.guide_files.values()}
    everything = [file.path for file in chain.from_iterable(found)]
    check_targets(targets, [*everything, *guides], in_place=arguments.in_place)
    _check_view(arguments.view, targets.values())
    if not (arguments.in_place or arguments.overwrite):
        refuse_to_overwrite(targets.values(), resume=arguments.resume)

    shots, warnings = [], []
    known_results = [result for each in pictures for result in _missing(each.files, ranges or [])]
    known_results += [
        FileResult(f.path, f.path, f.number, "skipped", f"It is a link to {links[f.path]}.")
        for f in wanted
        if f.path in links
    ]
    for untraced in wholes:
        whole, remarks = as_traced(untraced)
        warnings += remarks
        done = _done(whole, progress)
        known_results += [job.result("skipped", "The output is up to date.") for job in done]
        sources = {job.source for job in done}
        if stale := [job for job in whole.wanted if job.source not in sources]:
            shots.append(whole.part(stale))
    for each in data:
        reason = f"It holds data ({each.data}), which denoising would falsify."
        warnings.append(f"{each.files[0].path} and its like are left out. {reason} {_IF_PICTURE}")
        known_results += [
            FileResult(f.path, None, f.number, "skipped", reason)
            for f in each.files
            if ranges is None or _is_in(ranges, f)
        ]
    if arguments.options.temporal:
        warnings += _about_neighbours(shots)
    return Plan(tuple(shots), tuple(known_results), tuple(warnings))


def _about_neighbours(shots: Sequence[Shot]) -> Iterator[str]:
    if any(len(shot.span) == 1 for shot in shots):
        yield (
            "A file that is not part of a sequence has no neighbours for temporal denoising. "
            "Give the whole sequence, and choose from it with --frames."
        )
    for step in {shot.span.step for shot in shots} - {1}:
        yield f"The frames come in steps of {step}, so neighbours lie that far apart."


def _without_data(contents: list[Content]) -> tuple[list[Content], list[Content]]:
    """Split the sequences into those to denoise, and those to leave out because they hold data.

    Data is denoised only if all inputs are named outright and hold the same pass. Being named is
    not enough, since a shell expands a glob into the names of all files that match.
    """
    pictures = [each for each in contents if not each.data]
    if pictures:
        return pictures, [each for each in contents if each.data]
    if all(each.files[0].is_named and each.data == contents[0].data for each in contents):
        return contents, []
    raise QuellError(
        f"There is no picture to denoise: {contents[0].files[0].path} holds data "
        f"({contents[0].data}), as does any other input. {_IF_PICTURE}"
    )


def _shot(
    arguments: ShotArguments,
    files: Sequence[Input],
    beside: Mapping[Path, Mapping[str, Path]],
    targets: Mapping[Path, Path],
) -> Shot:
    finders = {role: guide_finder(text) for role, text in arguments.guide_files.items()}
    is_chosen = {*finders, *arguments.pass_names} & {*GUIDES}

    def guides(file: Input) -> Mapping[str, Path]:
        given = {role: find(file) for role, find in finders.items()}
        return given if is_chosen else beside.get(file.path, {})

    jobs = (FileJob(f.path, targets.get(f.path), f.number, guides(f)) for f in files)
    return Shot(tuple(jobs), span_of([file.number or 0 for file in files]), arguments)


def _done(shot: Shot, progress: Progress) -> list[FileJob]:
    # With --in-place, loading finds the files that are done, by the record inside each.
    if shot.arguments.in_place or not shot.arguments.resume:
        return []
    jobs = {job.source: job for job in shot.jobs}

    @cache
    def digest_of(source: Path) -> str:
        progress(0)
        return Fingerprint.of(jobs[source]).digest

    @cache
    def size_of(source: Path) -> object:
        content = load(replace(jobs[source], target=None), shot)
        return content.size if isinstance(content, OpenFile) else None

    there = (job for job in shot.wanted if job.target and is_taken(job.target))
    return [job for job in there if is_done(job, shot, digest_of, size_of)]


def _check_view(view: str | None, targets: Iterable[Path]) -> None:
    if view is None:
        return
    find_view(view)
    for target in targets:
        if format_of(target) not in FOR_DISPLAY:
            raise OptionError(
                f"--view is for PNG and JPEG, and {target} is neither. Change the output."
            )


def _in_ranges(files: list[Input], ranges: list[range], arguments: ShotArguments) -> list[Input]:
    chosen = [file for file in files if _is_in(ranges, file)]
    if not chosen:
        numbers = [file.number for file in files if file.number is not None]
        has = f"frames from {min(numbers)} to {max(numbers)}" if numbers else "no frame numbers"
        raise QuellError(f"None of the frames {arguments.frames} exists: the input has {has}.")
    return chosen


def _targets(arguments: ShotArguments, files: list[Input]) -> dict[Path, Path]:
    if arguments.in_place:
        return {file.path: file.path for file in files}
    one_file = [Path(text) for text in arguments.inputs] == [file.path for file in files[:1]]
    find = target_finder(arguments.output, files, one_file=one_file)
    return {file.path: find(file) for file in files}


def _is_in(ranges: list[range], file: Input) -> bool:
    return file.number is not None and any(file.number in each for each in ranges)


def _missing(files: Sequence[Input], ranges: list[range]) -> Iterator[FileResult]:
    # A lone file outside the ranges is a still, even if its name has a number.
    if len(files) == 1 and not _is_in(ranges, files[0]):
        return
    numbers, has_more = missing_frames(ranges, {file.number or 0 for file in files})
    model = next((file for file in files if (file.number or 0) >= 0), files[0])
    for number in numbers:
        more = " More frames are missing." * (has_more and number == numbers[-1])
        message = f"Frame {number} does not exist.{more}"
        yield FileResult(model.frame(number), None, number, "failed", message)
