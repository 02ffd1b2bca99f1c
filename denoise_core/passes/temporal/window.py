"""Holding just the frames that the next outcome depends on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...errors import QuellError
from ..frame import Frame
from .prepared import PreparedFrame


@dataclass(eq=False)
class WindowFrame:
    """A frame in the window, and what has come of it so far."""

    frame: Frame
    prepared: PreparedFrame | QuellError | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def track(self) -> tuple[str, str]:
        return self.frame.layer, self.frame.view


@dataclass(frozen=True)
class Window:
    own: WindowFrame
    neighbours: list[WindowFrame]
    """Of the same layer and view, the closest first."""
    missing: list[int]
    """The numbers within the radius that the shot skips."""


def windows(frames: Iterable[Frame], radius: int) -> Iterator[Window]:
    """The window of each frame that gets an outcome, as soon as it is complete."""
    members: list[WindowFrame] = []
    waiting: list[WindowFrame] = []
    spans: dict[tuple[str, str], range] = {}

    def next_window() -> Window:
        own = waiting.pop(0)
        number, span = own.frame.number, spans[own.track]
        steps = [side * each for each in range(1, radius + 1) for side in (-1, 1)]
        near = [number + each * own.frame.step for each in steps]
        there = {each.frame.number: each for each in members if each.track == own.track}
        missing = [n for n in near if n in span and n not in there]
        return Window(own, [there[n] for n in near if n in there], missing)

    def is_complete(own: WindowFrame, latest: int) -> bool:
        last = own.frame.number + radius * own.frame.step
        return latest > last or last in spans[own.track]

    for frame in frames:
        if not radius:
            yield from [] if frame.neighbour_only else [Window(WindowFrame(frame), [], [])]
            del frame  # Not to hold it while the next is read.
            continue
        new, number = WindowFrame(frame), frame.number
        if new.track in spans and number < spans[new.track].stop:
            # The numbers start again, so this is another shot.
            while waiting:
                yield next_window()
            members, spans = [], {}
        spans[new.track] = range(
            spans[new.track].start if new.track in spans else number, number + 1
        )
        members.append(new)
        if not frame.neighbour_only:
            waiting.append(new)
        while waiting and is_complete(waiting[0], number):
            yield next_window()
        oldest = (waiting[0].frame.number if waiting else number) - radius * frame.step
        members = [each for each in members if each.frame.number >= oldest]
    while waiting:
        yield next_window()
