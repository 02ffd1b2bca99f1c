"""Checking a shot's files for missing, damaged, noisy or mismatched frames."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from ..batch.sequences import in_words, missing_frames, parse_frames, span_of
from ..errors import OptionError, QuellError
from ..files.fields import WITH_FIELDS, read_field
from ..files.image import Header
from ..files.layout import find_passes
from ..files.record import SHOT_FIELD, STATE_FIELD, recorded_options
from ..files.whole import read_whole_header
from .views import Views

Key = tuple[str, int]
"""A file's view, if each has its own files, and its frame number."""


@dataclass(frozen=True)
class Report:
    faults: list[str]
    remarks: list[str]
    """Notes on things that the user should know, though they may well be intended."""


def findings(views: Views, ranges: list[range] | None) -> Report:
    """Check the frames within `ranges`, or else all from the shot's first file to its last."""
    frames = {
        (view, number): path
        for view, files in views.items()
        for number, path in files.items()
        if not ranges or any(number in each for each in ranges)
    }
    settings: dict[Key, dict[str, object]] = {}
    states: dict[str, list[Key]] = defaultdict(list)
    # The first name seen for each state's digest. Save As gives one state a second name.
    names: dict[str, str] = {}
    shots: Counter[str] = Counter()
    damaged: list[str] = []
    noisy: list[Key] = []
    unknown: list[Key] = []
    for key, path in frames.items():
        try:
            header = read_whole_header(path)
        except QuellError as error:
            damaged.append(str(error))
            continue
        shots[read_field(header, SHOT_FIELD)] += 1
        state = read_field(header, STATE_FIELD)
        states[names.setdefault(state.rpartition(" ")[2], state)].append(key)
        if (options := recorded_options(header)) is not None:
            settings[key] = _of_the_render(header) | options
        else:
            (noisy if header.format in WITH_FIELDS else unknown).append(key)

    remarks: list[str] = []
    if not ranges:
        span, remarks = _span(sorted({number for _, number in frames}), shots)
        ranges = [span]
    faults = [*_missing(views, ranges), *damaged]
    if noisy:
        faults.append(f"Not denoised by Quell: {_listed(noisy, views)}.")
    if unknown:
        where = "Blender notes it only in EXR, PNG and JPEG"
        faults.append(f"Perhaps not denoised ({where}): {_listed(unknown, views)}.")
    return Report([*faults, *_odd_ones(settings, views)], [*remarks, *_states(states, views)])


def _span(numbers: Sequence[int], shots: Counter[str]) -> tuple[range, list[str]]:
    """Return the frames that should lie between the first file and the last, and any remarks.

    `shots` counts the frame ranges that the files record. The commonest that fits gives the step.
    """
    first, last = numbers[0], numbers[-1]
    for text, _ in shots.most_common():
        with suppress(OptionError):
            shot = parse_frames(text)[0]
            # The files may have been renumbered, or rendered with another range than the saved one.
            if any(number in shot for number in numbers):
                span = range(first + (shot.start - first) % shot.step, last + 1, shot.step)
                remark = (
                    f"The shot has the frames {text}, and the files go from {first} to {last}. "
                    f"To check all of it, give --frames={text}."
                )
                return span, [remark] * (shot[0] < first or last < shot[-1])
    span = span_of(numbers)
    remark = (
        f"No frame tells the shot's step, so a step of {span.step} was assumed. "
        f"If every frame should be there, give --frames={first}..{last}."
    )
    return span, [remark] * (span.step > 1)


def _missing(views: Views, ranges: list[range]) -> Iterator[str]:
    found = {view: missing_frames(ranges, files.keys()) for view, files in views.items()}
    if missing := [(view, n) for view, (numbers, _) in found.items() for n in numbers]:
        has_more = any(more for _, more in found.values())
        yield f"Missing: {_listed(missing, views)}{' and more' * has_more}."


def _states(states: Mapping[str, list[Key]], views: Views) -> Iterator[str]:
    if (count := len(states.keys() - {""})) > 1:
        each = (
            f"{_listed(keys, views)} from {state or 'an unknown one'}"
            for state, keys in states.items()
        )
        yield f"The frames are from {count} states of the scene: {'; '.join(each)}."


def _of_the_render(header: Header) -> dict[str, object]:
    spec = header.specs[0]
    samples = [a.value for a in spec.extra_attribs if a.name.endswith(".samples")]
    return {
        "size": f"{spec.full_width} x {spec.full_height}",
        "samples": ", ".join(map(str, samples)),
        "view count": len({view for _, view in find_passes(header) if view}) or 1,
    }


def _odd_ones(settings: Mapping[Key, Mapping[str, object]], views: Views) -> Iterator[str]:
    odd = defaultdict(list)
    for name in dict.fromkeys(name for each in settings.values() for name in each):
        values = {key: str(each.get(name)) for key, each in settings.items()}
        ((usual, _),) = Counter(values.values()).most_common(1)
        for key, value in values.items():
            if value != usual:
                odd[key].append(f"{name} {value or 'unknown'}, not {usual or 'unknown'}")
    for how, keys in groupby(sorted(odd), lambda key: "; ".join(odd[key])):
        yield f"Other settings in {_listed(list(keys), views)}: {how}."


def _listed(keys: Collection[Key], views: Views) -> str:
    """List the frames in words. The views are named only if their lists differ."""
    lists = {view: in_words(n for own, n in keys if own == view) for view in views}
    if len(set(lists.values())) == 1:
        return next(iter(lists.values()))
    return " and ".join(f"{text} of view {view}" for view, text in lists.items() if text)
