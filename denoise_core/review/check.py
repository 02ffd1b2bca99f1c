"""What is amiss with a shot, told from its files' headers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from ..batch.sequences import missing_frames, span_of
from ..errors import QuellError
from ..files.image import Header, read_header
from ..files.record import recorded_options

# In other formats, the frames that Blender saves have no record that can be read.
_FORMATS_WITH_METADATA = "openexr", "png"


def findings(frames: Mapping[int, Path], ranges: list[range] | None) -> Iterator[str]:
    """Without ranges, the shot goes from its first frame to its last."""
    missing, has_more = missing_frames(ranges or [span_of(sorted(frames))], frames.keys())
    if missing:
        yield f"Missing: {_listed(missing)}{' and more' * has_more}."
    settings: dict[int, dict[str, object]] = {}
    noisy: list[int] = []
    unknown: list[int] = []
    for number, path in frames.items():
        if ranges and not any(number in each for each in ranges):
            continue
        try:
            header = read_header(path)
        except QuellError as error:
            yield str(error)
            continue
        if (options := recorded_options(header)) is not None:
            settings[number] = _of_the_render(header) | options
        else:
            (noisy if header.format in _FORMATS_WITH_METADATA else unknown).append(number)
    if noisy:
        yield f"Not denoised by Quell: {_listed(noisy)}."
    if unknown:
        yield f"Perhaps not denoised (Blender notes it only in EXR and PNG): {_listed(unknown)}."
    yield from _odd_ones(settings)


def _of_the_render(header: Header) -> dict[str, object]:
    spec = header.specs[0]
    samples = [a.value for a in spec.extra_attribs if a.name.endswith(".samples")]
    return {
        "size": f"{spec.full_width} x {spec.full_height}",
        "samples": ", ".join(map(str, samples)),
    }


def _odd_ones(settings: Mapping[int, Mapping[str, object]]) -> Iterator[str]:
    odd = defaultdict(list)
    for name in dict.fromkeys(name for each in settings.values() for name in each):
        values = {number: str(each.get(name)) for number, each in settings.items()}
        ((usual, _),) = Counter(values.values()).most_common(1)
        for number, value in values.items():
            if value != usual:
                odd[number].append(f"{name} {value or 'unknown'}, not {usual or 'unknown'}")
    for how, numbers in groupby(sorted(odd), lambda number: "; ".join(odd[number])):
        yield f"Other settings in {_listed(numbers)}: {how}."


def _listed(numbers: Iterable[int]) -> str:
    """As `--frames` takes them."""
    ordered: Sequence[int] = sorted(numbers)
    runs = ([n for _, n in run] for _, run in groupby(enumerate(ordered), lambda e: e[1] - e[0]))
    listed = ",".join(f"{run[0]}..{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"frame{'s' * (len(ordered) > 1)} {listed}"
