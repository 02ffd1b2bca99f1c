"""From a request to a plan: every check that needs no pixels happens here, before any work."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

from ..errors import OptionError, QuellError
from ..files.color import find_view
from ..files.convert import FOR_DISPLAY
from ..files.formats import format_of
from ..monitor import QUIET, Progress
from ..options import Options
from .data_files import GUIDES, Content, contents_of, guides_beside
from .inputs import Input, find_sequences, guide_finder
from .jobs import FileTask, Report, Shot
from .origin import Origin, is_fresh
from .sequences import missing_frames, parse_frames
from .steps import Loaded, load
from .targets import check_targets, is_taken, links_among, refuse_foreign, target_finder

_IF_PICTURE = "If it is a picture, name it alone: as a file, or as in shot_####.exr."


@dataclass(frozen=True)
class Request:
    """What `quell denoise` takes besides the options, as typed."""

    inputs: Sequence[str]
    output: str | None = None
    frames: str | None = None
    overwrite: bool = False
    in_place: bool = False
    again: bool = False
    pass_names: Mapping[str, str] = field(default_factory=dict)
    """By role: color, albedo, normal or vector."""
    guide_files: Mapping[str, str] = field(default_factory=dict)
    """By role: albedo or normal. Each is a file or a sequence."""
    layers: Mapping[str, str | tuple[str, ...] | None] = field(default_factory=dict)
    """Layers with their own value of the `passes` option, or None to be left alone."""
    recursive: bool = False
    resume: bool = False
    drop: tuple[str, ...] = ()
    view: str | None = None


@dataclass(frozen=True)
class Plan:
    shots: tuple[Shot, ...]
    settled: tuple[Report, ...]
    """On the files that are skipped and the frames that are missing."""
    warnings: tuple[str, ...]

    @property
    def wanted(self) -> list[FileTask]:
        return [job for shot in self.shots for job in shot.wanted]

    def __len__(self) -> int:
        return len(self.wanted) + len(self.settled)


def plan_shots(request: Request, options: Options, progress: Progress = QUIET.progress) -> Plan:
    """`progress` stays at 0, and is there for cancelling."""
    _check_flags(request, options)
    ranges = None if request.frames is None else parse_frames(request.frames)
    outputs = [request.output] if request.output else []
    found = find_sequences(
        request.inputs, request.guide_files.values(), outputs if request.recursive else None
    )
    contents = contents_of(found, in_place=request.in_place)
    pictures, data = _without_data(contents)
    files = [file for each in pictures for file in each.files]
    wanted = files if ranges is None else _in_ranges(files, ranges, request)
    targets = _targets(request, wanted)
    links = links_among(targets) if request.in_place else {}
    targets = {source: target for source, target in targets.items() if source not in links}
    beside = guides_beside(contents)
    wholes = [_shot(request, each.files, beside, targets) for each in pictures]
    guides = {path for shot in wholes for job in shot.jobs for path in job.guide_files.values()}
    everything = [file.path for file in chain.from_iterable(found)]
    check_targets(targets, [*everything, *guides], in_place=request.in_place)
    _check_view(request.view, targets.values())
    if not (request.in_place or request.overwrite):
        refuse_foreign(targets.values(), resume=request.resume)

    shots, warnings = [], []
    settled = [report for each in pictures for report in _missing(each.files, ranges or [])]
    settled += [
        Report(f.path, f.path, f.number, "skipped", f"It is a link to {links[f.path]}.")
        for f in wanted
        if f.path in links
    ]
    for whole in wholes:
        done = _done(request, whole, options, progress)
        reason = "The output is up to date."
        settled += [Report(job.source, job.target, job.number, "skipped", reason) for job in done]
        sources = {job.source for job in done}
        if stale := [job for job in whole.wanted if job.source not in sources]:
            shots.append(whole.part(stale, options.temporal))
    for each in data:
        reason = f"It holds data ({each.data}), which denoising would falsify."
        warnings.append(f"{each.files[0].path} and its like are left out. {reason} {_IF_PICTURE}")
        settled += [
            Report(f.path, None, f.number, "skipped", reason)
            for f in each.files
            if ranges is None or _is_in(ranges, f)
        ]
    if options.temporal and any(len(shot.span) == 1 for shot in shots):
        warnings.append(
            "A file that is not part of a sequence has no neighbours to steady it. "
            "Give the whole sequence, and choose from it with --frames."
        )
    for step in {shot.span.step for shot in shots if options.temporal} - {1}:
        warnings.append(f"The frames come in steps of {step}, so neighbours lie that far apart.")
    return Plan(tuple(shots), tuple(settled), tuple(warnings))


def _without_data(contents: list[Content]) -> tuple[list[Content], list[Content]]:
    """Data is denoised only if one pass is named and nothing else: a shell names all that match."""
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
    request: Request,
    files: Sequence[Input],
    beside: Mapping[Path, Mapping[str, Path]],
    targets: Mapping[Path, Path],
) -> Shot:
    finders = {role: guide_finder(text) for role, text in request.guide_files.items()}
    is_chosen = {*finders, *request.pass_names} & {*GUIDES}
    span = _span([file.number or 0 for file in files])

    def guides(file: Input) -> Mapping[str, Path]:
        given = {role: find(file) for role, find in finders.items()}
        return given if is_chosen else beside.get(file.path, {})

    asked = request.again, request.layers, span.step, request.drop, request.view
    jobs = (
        FileTask(f.path, targets.get(f.path), f.number, request.pass_names, guides(f), *asked)
        for f in files
    )
    return Shot(tuple(jobs), span)


def _done(request: Request, shot: Shot, options: Options, progress: Progress) -> list[FileTask]:
    # In place, the record inside each file tells what has been done.
    if request.in_place or not request.resume:
        return []
    there = [job for job in shot.wanted if job.target and is_taken(job.target)]
    near = {job.source: job for job in shot.part(there, options.temporal).jobs}

    @cache
    def size_of(source: Path) -> object:
        content = load(replace(near[source], target=None), options)
        return content.size if isinstance(content, Loaded) else None

    digests, fresh = {}, []
    for source, job in near.items():
        progress(0)
        digests[source] = Origin.of(job).digest
    for job in there:
        progress(0)
        fresh += [job] * is_fresh(job, shot, options, digests, size_of)
    return fresh


def _check_view(view: str | None, targets: Iterable[Path]) -> None:
    if view is None:
        return
    find_view(view)
    for target in targets:
        if format_of(target) not in FOR_DISPLAY:
            raise OptionError(
                f"--view is for PNG and JPEG, and {target} is neither. Change the output."
            )


def _span(numbers: Sequence[int]) -> range:
    """Two frames alone do not show that a shot was rendered with a frame step."""
    step = math.gcd(*(number - numbers[0] for number in numbers)) if len(numbers) > 2 else 1
    return range(numbers[0], numbers[-1] + 1, step)


def _check_flags(request: Request, options: Options) -> None:
    if request.in_place and request.output:
        raise OptionError("--in-place replaces the inputs, so it takes no output. Give only one.")
    if not request.inputs:
        raise OptionError("There is no input. Give a file, a folder or a sequence.")
    if request.in_place and options.temporal:
        raise OptionError(
            "--temporal needs the noisy neighbours of each frame, which --in-place would replace. "
            "Write to another folder."
        )
    if request.guide_files and options.lightmap != "none":
        raise OptionError("The lightmap weights take no albedo or normal. Leave them out.")


def _in_ranges(files: list[Input], ranges: list[range], request: Request) -> list[Input]:
    chosen = [file for file in files if _is_in(ranges, file)]
    if not chosen:
        numbers = [file.number for file in files if file.number is not None]
        has = f"frames from {min(numbers)} to {max(numbers)}" if numbers else "no frame numbers"
        raise QuellError(f"None of the frames {request.frames} exists: the input has {has}.")
    return chosen


def _targets(request: Request, files: list[Input]) -> dict[Path, Path]:
    if request.in_place:
        return {file.path: file.path for file in files}
    one_file = [Path(text) for text in request.inputs] == [file.path for file in files[:1]]
    find = target_finder(request.output, files, one_file=one_file)
    return {file.path: find(file) for file in files}


def _is_in(ranges: list[range], file: Input) -> bool:
    return file.number is not None and any(file.number in each for each in ranges)


def _missing(files: Sequence[Input], ranges: list[range]) -> Iterator[Report]:
    if len(files) == 1 and not _is_in(ranges, files[0]):  # A still, though it may have a number.
        return
    numbers, has_more = missing_frames(ranges, {file.number or 0 for file in files})
    model = next((file for file in files if (file.number or 0) >= 0), files[0])
    for number in numbers:
        more = " More frames are missing." * (has_more and number == numbers[-1])
        message = f"Frame {number} does not exist.{more}"
        yield Report(model.frame(number), None, number, "failed", message)
