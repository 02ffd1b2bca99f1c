"""From a request to a plan: every check that needs no pixels happens here, before any work."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from ..errors import OptionError, QuellError
from ..options import Options
from .inputs import Input, find_sequences, guide_finder
from .jobs import FileTask, Report, Shot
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


def plan_shots(request: Request, options: Options) -> Plan:
    _check_flags(request, options)
    ranges = None if request.frames is None else parse_frames(request.frames)
    sequences = find_sequences(request.inputs, request.guide_files.values())
    files = list(chain.from_iterable(sequences))
    chosen = files if ranges is None else _in_ranges(files, ranges, request)
    targets = _targets(request, chosen)
    finders = {role: guide_finder(text) for role, text in request.guide_files.items()}
    guides = {f.path: {role: find(f) for role, find in finders.items()} for f in files}
    guide_files = {path for each in guides.values() for path in each.values()}
    check_targets(targets, [*guides, *guide_files], in_place=request.in_place)

    # In place, the record inside each file tells what has been done.
    skipping = request.skip_existing and not request.in_place
    done = [file for file in chosen if skipping and _exists(targets[file.path])]
    skipped = [
        Report(file.path, targets.pop(file.path), file.number, "skipped", "The output exists.")
        for file in done
    ]
    shots = []
    for sequence in sequences:
        span = _span([file.number or 0 for file in sequence])
        jobs = tuple(
            FileTask(
                f.path,
                targets.get(f.path),
                f.number,
                request.pass_names,
                guides[f.path],
                request.again,
                request.layers,
                span.step,
            )
            for f in sequence
        )
        whole = Shot(jobs, span)
        if whole.wanted:
            shots.append(whole.part(whole.wanted, options.temporal))
    warnings = _absent(ranges or [], files)
    if options.temporal and any(len(shot.span) == 1 for shot in shots):
        warnings.append(
            "A file that is not part of a sequence has no neighbours to steady it. "
            "Give the whole sequence, and choose from it with --frames."
        )
    for step in {shot.span.step for shot in shots if options.temporal} - {1}:
        warnings.append(f"The frames come in steps of {step}, so neighbours lie that far apart.")
    return Plan(tuple(shots), tuple(skipped), tuple(warnings))


def _span(numbers: Sequence[int]) -> range:
    """Two frames alone do not show that a shot was rendered with a frame step."""
    step = math.gcd(*(number - numbers[0] for number in numbers)) if len(numbers) > 2 else 1
    return range(numbers[0], numbers[-1] + 1, step)


def _check_flags(request: Request, options: Options) -> None:
    if request.in_place and request.output:
        raise OptionError("--in-place replaces the inputs, so it takes no output. Give only one.")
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
    one_file = [Path(text) for text in request.inputs] == [files[0].path]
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
