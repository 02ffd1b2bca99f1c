"""Frame numbers: in patterns, in file names, and in ranges that a user types."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from ..errors import OptionError

_PLACEHOLDER = re.compile(r"#+|%(0?[1-9])?d")
_MOST_MISSING = 100
_NUMBER = r"-?[0-9]{1,18}"
_RANGE = re.compile(rf"({_NUMBER})(?: *(?:-|\.\.) *({_NUMBER})(?:[xX:]([1-9][0-9]{{0,17}}))?)?")


@dataclass(frozen=True)
class Pattern:
    """A file name with a place for the frame number."""

    prefix: str
    suffix: str
    digits: int = 1
    printf: bool = False
    """Whether a minus sign takes the place of a digit, as in `%04d` but not Blender's `####`."""

    def name(self, number: int) -> str:
        width = self.digits + (number < 0 and not self.printf)
        return f"{self.prefix}{number:0{width}d}{self.suffix}"

    def frames_among(self, names: Iterable[str]) -> dict[int, str]:
        """Return the matching names by frame number. Other paddings count only if none has ours."""
        shape = re.compile(f"{re.escape(self.prefix)}({_NUMBER}){re.escape(self.suffix)}")
        found = [match for match in map(shape.fullmatch, sorted(names)) if match]
        exact = [match for match in found if self._is_padded(match[1])]
        return {int(match[1]): match[0] for match in exact or found}

    def _is_padded(self, text: str) -> bool:
        number = int(text)
        return text in (f"{number:0{self.digits}d}", f"{number:0{self.digits + (number < 0)}d}")


def patterns_in(name: str) -> list[Pattern]:
    """List the ways to read a name as a pattern, the likeliest first: a # may be literal."""
    patterns = [
        Pattern(name[: found.start()], name[found.end() :], len(found[0]))
        if found[0].startswith("#")
        else Pattern(name[: found.start()], name[found.end() :], int(found[1] or 1), printf=True)
        for found in _PLACEHOLDER.finditer(name)
    ]
    return sorted(patterns, key=lambda pattern: (pattern.digits == 1, len(pattern.suffix)))


def number_names(names: Collection[str]) -> dict[str, tuple[Pattern, int]]:
    """Return the pattern and the frame number of each name that has a number.

    The frame number is the last number in which the name differs from another, or just the last.
    """
    readings = {name: _readings(name) for name in names}
    unsigned = {pattern for each in readings.values() for pattern, _ in each}
    readings = {name: [_signed(*r, unsigned) for r in each] for name, each in readings.items()}
    shared = Counter(pattern for each in readings.values() for pattern, _ in each)
    chosen = {
        name: next((reading for reading in each if shared[reading[0]] > 1), each[0])
        for name, each in readings.items()
        if each
    }
    # shot_1 and shot_001 side by side belong to two sequences.
    repeats = Counter((pattern, int(text)) for pattern, text in chosen.values())
    mixed = {pattern for (pattern, _), count in repeats.items() if count > 1}
    return {
        name: (Pattern(p.prefix, p.suffix, len(text)) if p in mixed else p, int(text))
        for name, (p, text) in chosen.items()
    }


def _readings(name: str) -> list[tuple[Pattern, str]]:
    numbers = re.finditer(r"(?<![0-9])[0-9]{1,18}(?![0-9])", Path(name).stem)
    return [(Pattern(name[: n.start()], name[n.end() :]), n[0]) for n in numbers][::-1]


def _signed(pattern: Pattern, text: str, others: Collection[Pattern]) -> tuple[Pattern, str]:
    """Decide whether a hyphen before a frame number is a minus, and if so move it to the number.

    It is a minus in `shot_-01`, and in `shot-01` only if there is also a name such as `shot00`.
    """
    bare = Pattern(pattern.prefix[:-1], pattern.suffix)
    if pattern.prefix.endswith("-") and (bare.prefix[-1:] in "._- " or bare in others):
        return bare, f"-{text}"
    return pattern, text


def parse_frames(text: str) -> list[range]:
    ranges = []
    for piece in text.strip(", ").split(","):
        found = _RANGE.fullmatch(piece.strip())
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise OptionError(
                f"Cannot read the frames {text!r}. Write rising ranges: 1-10,15 or 1..10 or 1-9x2."
            )
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)))
    return ranges


def format_frames(frames: str | Iterable[int] | int) -> str:
    """Write frame numbers as text that `parse_frames` reads."""
    if isinstance(frames, range) and frames:  # A range may be too long to list.
        return "{}..{}x{}".format(*sorted((frames[0], frames[-1])), abs(frames.step))
    if isinstance(frames, str) or not isinstance(frames, Iterable):
        return str(frames)
    return ",".join(map(str, frames))


def missing_frames(ranges: Iterable[range], there: Collection[int]) -> tuple[list[int], bool]:
    """Return the frames in `ranges` that are not `there`, and whether the list was cut short.

    It stops at `_MOST_MISSING` frames, since a range may be huge.
    """
    missing = (number for each in ranges for number in each if number not in there)
    first = list(islice(missing, _MOST_MISSING + 1))
    return sorted(set(first[:_MOST_MISSING])), len(first) > _MOST_MISSING


def span_of(numbers: Sequence[int]) -> range:
    """Return the range from the first frame number to the last, with the step that they share.

    The step is 1 for two frames, which are too few to show that a shot has a frame step.
    """
    step = math.gcd(*(number - numbers[0] for number in numbers)) if len(numbers) > 2 else 1
    return range(numbers[0], numbers[-1] + 1, step)


def in_words(numbers: Iterable[int]) -> str:
    """Describe frame numbers for a message, as in "frames 1..3,7", the syntax of `--frames`."""
    ordered = sorted(numbers)
    runs = ([n for _, n in run] for _, run in groupby(enumerate(ordered), lambda e: e[1] - e[0]))
    listed = ",".join(f"{run[0]}..{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"frame{'s' * (len(ordered) > 1)} {listed}" if ordered else ""
