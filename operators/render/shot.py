"""Steadying an animation while it renders, by tracing a few frames ahead of Blender.

Each frame is traced once, and waits in memory until Blender asks for it. Neighbours beyond the
frame range are traced too, so a frame comes out the same whichever range it was rendered in.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, islice

from ...denoise_core.filter.runner import Runner
from ...denoise_core.monitor import Progress
from ...denoise_core.options import Options
from ...denoise_core.passes.frame import Denoised, Failed, Frame
from ...denoise_core.passes.stream import denoise_frames
from .metadata import Traced

Trace = Callable[[int], list[Frame]]
"""Traces the frame with this number, and gives a copy of each of its views."""


class Shot:
    """One view layer's stream of frames, which lasts from one of Blender's frames to the next."""

    def __init__(self, runner: Runner, options: Options, first: int) -> None:
        self._options, self._next = options, first
        self.noted: dict[int, Traced] = {}
        """Of the frames that have been traced and not yet passed, by their numbers."""
        self._trace: Trace
        self._progress: Progress
        self._outcomes = denoise_frames(
            runner, options, self._frames(first), lambda done: self._progress(done)
        )

    def reaches(self, number: int, options: Options) -> bool:
        """Whether going on to this frame traces fewer frames than starting afresh."""
        return options == self._options and 0 <= number - self._next <= 2 * options.temporal

    def advance(
        self, number: int, views: int, trace: Trace, progress: Progress
    ) -> list[Denoised | Failed]:
        """The outcomes of a frame's views. Frames that Blender skips are passed over."""
        self._trace, self._progress = trace, progress
        self.noted = {other: each for other, each in self.noted.items() if other >= number}
        skipped, self._next = (number - self._next) * views, number + 1
        try:
            return list(islice(self._outcomes, skipped, skipped + views))
        finally:
            # They lead to the engine, and Cycles leaks a session that Blender cannot free at once.
            del self._trace, self._progress

    def close(self) -> None:
        """Free the frames now: the stream and the shot refer to each other."""
        del self._outcomes

    def _frames(self, first: int) -> Iterator[Frame]:
        for number in count(first - self._options.temporal):
            for frame in self._trace(number):
                yield replace(frame, neighbour_only=number < first)
