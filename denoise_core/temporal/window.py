"""Holding just the frames that the next outcome depends on."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from ..errors import QuellError
from ..options import Options
from ..passes.buffers import RenderBuffers
from .neighbourhood import Neighbourhood
from .prepared import PreparedFrame


@dataclass(eq=False)
class WindowFrame:
    """A frame in the window, and what has come of it so far."""

    buffers: RenderBuffers
    prepared: PreparedFrame | QuellError | None = None
    warnings: list[str] = field(default_factory=list)
    options: Options | None = None
    """The options that the frame was prepared with."""
    comparing: Future[Neighbourhood] | None = None
    """The frame's comparison with its neighbours, if another thread has begun it."""


@dataclass(frozen=True)
class Window:
    own: WindowFrame
    neighbours: Sequence[WindowFrame] = ()
    """The other frames of the same layer and view, the closest first."""
    missing: Sequence[int] = ()
    """The numbers within the radius that the shot skips."""

    def use(self, options: Options) -> None:
        """Forget what was prepared with other options. Strength and grain are applied later."""
        options = replace(options, strength=1, grain=0)
        for frame in (self.own, *self.neighbours):
            if frame.options not in (None, options):
                frame.prepared, frame.comparing, frame.warnings = None, None, []
            frame.options = options

    @property
    def waiting(self) -> list[WindowFrame]:
        """The frames that the networks have yet to see."""
        return [each for each in (self.own, *self.neighbours) if each.prepared is None]


class SlidingWindow:
    """The frames at hand, of any layers and views. Each is denoised once, however often it is a
    neighbour."""

    def __init__(self, radius: int, step: int = 1) -> None:
        self.radius, self._step = radius, step
        self._frames: dict[int, dict[tuple[str, str], WindowFrame]] = {}

    def __contains__(self, number: int) -> bool:
        return number in self._frames

    def add(self, *views: RenderBuffers) -> None:
        for each in views:
            self._frames.setdefault(each.number, {})[each.layer, each.view] = WindowFrame(each)

    def keep_only(self, is_needed: Callable[[int], bool]) -> None:
        self._frames = {n: views for n, views in self._frames.items() if is_needed(n)}

    def buffers(self, number: int) -> list[RenderBuffers]:
        return [each.buffers for each in self._frames.get(number, {}).values()]

    def around(self, own: RenderBuffers, shot: Container[int] = ()) -> Window:
        """Make a frame's window. Frames of the `shot` that are not at hand count as missing."""
        key, distances = (own.layer, own.view), range(1, self.radius + 1)
        near = [own.number + side * self._step * each for each in distances for side in (-1, 1)]
        there = {n: self._frames[n][key] for n in near if key in self._frames.get(n, ())}
        alike = [f for f in there.values() if len({f.buffers.state, own.state} - {""}) < 2]
        missing = [n for n in near if n in shot and n not in there]
        return Window(self._frames[own.number][key], alike, missing)

    def windows(self, number: int, shot: Container[int] = ()) -> list[Window]:
        """Make the windows of a frame, one for each of its layers and views."""
        return [self.around(each, shot) for each in self.buffers(number)]


def windows(
    frames: Iterable[RenderBuffers], radius: int, step: int, wanted: Container[int] | None
) -> Iterator[Window]:
    """Yield the window of each wanted frame of a stream, as soon as it is complete."""
    at_hand, reach, shot = SlidingWindow(radius, step), radius * step, range(0)
    waiting: list[RenderBuffers] = []

    def is_complete(own: RenderBuffers, latest: int) -> bool:
        last = [(each.layer, each.view) for each in at_hand.buffers(own.number + reach)]
        return latest > own.number + reach or (own.layer, own.view) in last

    for buffers in frames:
        latest = buffers.number
        shot = range(shot.start if shot else latest, latest + 1)
        at_hand.add(buffers)
        if wanted is None or latest in wanted:
            waiting.append(buffers)
        del buffers  # Their memory is free while the next frame is read.
        while waiting and is_complete(waiting[0], latest):
            yield at_hand.around(waiting.pop(0), shot)
        oldest = (waiting[0].number if waiting else latest + (not radius)) - reach
        at_hand.keep_only(oldest.__le__)
    while waiting:
        yield at_hand.around(waiting.pop(0), shot)
