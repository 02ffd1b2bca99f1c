"""From a request to a plan: every check that needs no pixels happens here, before any work."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from ..errors import OptionError, QuellError
from ..files.color import find_view
from ..files.convert import FOR_DISPLAY
from ..files.formats import format_of
from ..monitor import QUIET, Progress
from ..options import Options
from .data_files import GUIDES, Content, content_of, guides_for
from .inputs import Input, find_sequences, guide_finder
from .jobs import FileTask, Report, Shot
from .origin import Origin, is_fresh
from .sequences import parse_frames
from .targets import check_targets, target_finder

_MOST_LISTED = 10


@dataclass(frozen=True)
class Request:
    """What `quell denoise` takes besides the options, as typed."""

    inputs: Sequence[str]
    output: str | None = None
    frames: str | None = None
    skip_existing: bool = False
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
    skipped: tuple[Report, ...]
    warnings: tuple[str, ...]

    @property
    def wanted(self) -> list[FileTask]:
        return [job for shot in self.shots for job in shot.wanted]

    def __len__(self) -> int:
        return len(self.wanted) + len(self.skipped)


def plan_shots(request: Request, options: Options, progress: Progress = QUIET.progress) -> Plan:
    """`progress` stays at 0, and is there for cancelling."""
    _check_flags(request, options)
    ranges = None if request.frames is None else parse_frames(request.frames)
    outputs = [request.output] if request.output else []
    found = find_sequences(
        request.inputs, request.guide_files.values(), outputs if request.recursive else None
    )
    pictures, data = _without_data([content_of(each) for each in found])
    everything = list(chain.from_iterable(found))
    chosen = set(everything if ranges is None else _in_ranges(everything, ranges, request))
    files = [file for each in pictures for file in each.files]
    targets = _targets(request, [file for file in files if file in chosen])
    wholes = [_shot(request, each, data, targets) for each in pictures]
    guides = {path for shot in wholes for job in shot.jobs for path in job.guide_files.values()}
    check_targets(targets, [*(f.path for f in everything), *guides], in_place=request.in_place)
    _check_view(request.view, targets.values())

    shots, skipped, warnings = [], [], _absent(ranges or [], everything)
    for whole in wholes:
        done = _done(request, whole, options, progress)
        reason = "The output is up to date." if request.resume else "The output exists."
        skipped += [Report(job.source, job.target, job.number, "skipped", reason) for job in done]
        sources = {job.source for job in done}
        if wanted := [job for job in whole.wanted if job.source not in sources]:
            shots.append(whole.part(wanted, options.temporal))
    if skipped and not request.resume:
        warnings.append(
            "Outputs that exist were skipped unchecked, and may be stale or damaged. "
            "--resume redoes those."
        )
    for each in data:
        reason = f"It holds data ({each.data}), which denoising would falsify."
        warnings.append(f"{each.files[0].path} and its like are left out. {reason}")
        skipped += [
            Report(f.path, None, f.number, "skipped", reason) for f in each.files if f in chosen
        ]
    if options.temporal and any(len(shot.span) == 1 for shot in shots):
        warnings.append(
            "A file that is not part of a sequence has no neighbours to steady it. "
            "Give the whole sequence, and choose from it with --frames."
        )
    for step in {shot.span.step for shot in shots if options.temporal} - {1}:
        warnings.append(f"The frames come in steps of {step}, so neighbours lie that far apart.")
    return Plan(tuple(shots), tuple(skipped), tuple(warnings))


def _without_data(contents: list[Content]) -> tuple[list[Content], list[Content]]:
    """Data is denoised only if it is named, and nothing else is: a shell names all that match."""
    if all(each.data and each.files[0].is_named for each in contents):
        return contents, []
    return [each for each in contents if not each.data], [each for each in contents if each.data]


def _shot(
    request: Request, picture: Content, data: list[Content], targets: Mapping[Path, Path]
) -> Shot:
    finders = {role: guide_finder(text) for role, text in request.guide_files.items()}
    is_chosen = {*finders, *request.pass_names} & {*GUIDES}
    beside = {} if is_chosen else guides_for(picture, data)
    by_number = {role: {f.number: f.path for f in files} for role, files in beside.items()}
    span = _span([file.number or 0 for file in picture.files])

    def guides(file: Input) -> dict[str, Path]:
        found = {
            role: paths[file.number] for role, paths in by_number.items() if file.number in paths
        }
        given = {role: find(file) for role, find in finders.items()}
        return found if "albedo" in found else given

    asked = request.again, request.layers, span.step, request.drop, request.view
    jobs = (
        FileTask(f.path, targets.get(f.path), f.number, request.pass_names, guides(f), *asked)
        for f in picture.files
    )
    return Shot(tuple(jobs), span)


def _done(request: Request, shot: Shot, options: Options, progress: Progress) -> list[FileTask]:
    # In place, the record inside each file tells what has been done.
    if request.in_place or not (request.resume or request.skip_existing):
        return []
    there = [job for job in shot.wanted if job.target and _exists(job.target)]
    if not request.resume:
        return there
    digests, fresh = {}, []
    for job in shot.part(there, options.temporal).jobs:
        progress(0)
        digests[job.source] = Origin.of(job).digest
    for job in there:
        progress(0)
        fresh += [job] * is_fresh(job, shot, options, digests)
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
    if request.resume and request.skip_existing:
        raise OptionError("--resume checks outputs and --skip-existing does not. Give only one.")
    if request.in_place and options.temporal:
        raise OptionError(
            "--temporal needs the noisy neighbours of each frame, which --in-place would replace. "
            "Write to another folder."
        )
    if request.guide_files and options.lightmap != "none":
        raise OptionError("The lightmap weights take no albedo or normal. Leave them out.")


def _in_ranges(files: list[Input], ranges: list[range], request: Request) -> list[Input]:
    numbered = {file: file.number for file in files if file.number is not None}
    chosen = [file for file, number in numbered.items() if any(number in r for r in ranges)]
    if not chosen:
        numbers = numbered.values()
        has = f"frames from {min(numbers)} to {max(numbers)}" if numbers else "no frame numbers"
        raise QuellError(f"None of the frames {request.frames} exists: the input has {has}.")
    return chosen


def _targets(request: Request, files: list[Input]) -> dict[Path, Path]:
    if request.in_place:
        return {file.path: file.path for file in files}
    one_file = [Path(text) for text in request.inputs] == [file.path for file in files[:1]]
    find = target_finder(request.output, files, one_file=one_file)
    return {file.path: find(file) for file in files}


def _exists(target: Path) -> bool:
    """An empty file is a placeholder, as Blender and render managers leave them."""
    return target.is_file() and target.stat().st_size > 0


def _absent(ranges: list[range], files: list[Input]) -> list[str]:
    there = {file.number for file in files}
    missing = (number for each in ranges for number in each if number not in there)
    listed = [str(number) for number in islice(missing, _MOST_LISTED + 1)]
    text = ", ".join(listed[:_MOST_LISTED]) + (" and more" if listed[_MOST_LISTED:] else "")
    return [f"These frames do not exist: {text}."] if listed else []
