"""Holding just the frames that the next outcome depends on."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import QuellError
from ..passes.buffers import RenderBuffers
from .prepared import PreparedFrame


@dataclass(eq=False)
class WindowFrame:
    """A frame in the window, and what has come of it so far."""

    buffers: RenderBuffers
    prepared: PreparedFrame | QuellError | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Window:
    own: WindowFrame
    neighbours: Sequence[WindowFrame] = ()
    """Of the same layer and view, the closest first."""
    missing: Sequence[int] = ()
    """The numbers within the radius that the shot skips."""

    @classmethod
    def around(
        cls,
        number: int,
        frames: Mapping[int, WindowFrame],
        radius: int,
        step: int = 1,
        shot: Container[int] = (),
    ) -> "Window":
        near = [number + side * step * each for each in range(1, radius + 1) for side in (-1, 1)]
        missing = [n for n in near if n in shot and n not in frames]
        return cls(frames[number], [frames[n] for n in near if n in frames], missing)

    @property
    def waiting(self) -> list[WindowFrame]:
        """The frames that the networks have yet to see."""
        return [each for each in (self.own, *self.neighbours) if each.prepared is None]


def windows(
    frames: Iterable[RenderBuffers], radius: int, step: int, wanted: Container[int] | None
) -> Iterator[Window]:
    """The window of each wanted frame, as soon as it is complete."""
    tracks: dict[tuple[str, str], dict[int, WindowFrame]] = {}
    waiting: list[tuple[dict[int, WindowFrame], int]] = []
    reach, shot = radius * step, range(0)

    def is_complete(latest: int) -> bool:
        track, number = waiting[0]
        return latest > number + reach or number + reach in track

    def next_window() -> Window:
        track, number = waiting.pop(0)
        return Window.around(number, track, radius, step, shot)

    for buffers in frames:
        latest, track = buffers.number, tracks.setdefault((buffers.layer, buffers.view), {})
        track[latest], shot = (
            WindowFrame(buffers),
            range(shot.start if shot else latest, latest + 1),
        )
        del buffers  # Not to hold them while the next are read.
        if wanted is None or latest in wanted:
            waiting.append((track, latest))
        while waiting and is_complete(latest):
            yield next_window()
        oldest = (waiting[0][1] if waiting else latest + (not radius)) - reach
        for each in tracks.values():
            for number in [number for number in each if number < oldest]:
                del each[number]
    while waiting:
        yield next_window()
