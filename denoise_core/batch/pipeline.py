"""Shots through the denoiser, while one thread reads the next file and another writes the last."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from ..errors import enough_memory
from ..filter.runner import Runner
from ..monitor import Progress
from ..options import Options
from ..passes.frame import Denoised, Failed, Frame
from ..passes.stream import denoise_frames
from .jobs import FileTask, Report, Shot
from .memory import overlaps
from .steps import Loaded, load, save

OnReport = Callable[[Report], object]


def denoise_shots(
    runner: Runner, options: Options, shots: Sequence[Shot], progress: Progress, on_report: OnReport
) -> None:
    """`progress` takes the number of files denoised. `on_report` runs on the writing thread."""
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        with enough_memory():  # Later there may be no room to start them.
            for pool in (reader, writer):
                pool.submit(int).result()
        outbox = _Outbox(writer, on_report, progress)
        inbox = _Inbox(reader, [job for shot in shots for job in shot.jobs], options, outbox)
        for shot in shots:
            _ShotRun(shot, options, outbox).run(runner, inbox)
        outbox.wait()


@dataclass
class _Outbox:
    """Finishes one file at a time. The next waits, so that a slow disk does not fill memory."""

    writer: ThreadPoolExecutor
    on_report: OnReport
    progress: Progress
    sent: int = 0
    _writing: Future[object] | None = None

    def send(self, finish: Callable[[], Report]) -> None:
        self.wait()
        # In a list, so that the file is gone by the time that it counts as written.
        work = [finish]
        self._writing = self.writer.submit(lambda: self.on_report(work.pop()()))
        self.sent += 1
        self.progress(self.sent)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()


@dataclass
class _Inbox:
    """Reads a file ahead, unless that would take much memory."""

    reader: ThreadPoolExecutor
    jobs: list[FileTask]
    options: Options
    outbox: _Outbox
    _taken: int = 0
    _reading: Future[Loaded | Report] | None = None

    def take(self) -> Loaded | Report:
        reading, self._reading = self._reading, None
        if reading is None:
            self.outbox.wait()
        content = reading.result() if reading else load(self.jobs[self._taken], self.options)
        self._taken += 1
        if isinstance(content, Loaded) and overlaps(content.source.image.header, self.options):
            for job in self.jobs[self._taken : self._taken + 1]:
                self._reading = self.reader.submit(load, job, self.options)
        return content


@dataclass
class _OpenFile:
    job: FileTask
    loaded: Loaded
    outcomes: list[Denoised | Failed] = field(default_factory=list)


@dataclass
class _ShotRun:
    """Takes files apart into frames, and gathers the outcomes into files again."""

    shot: Shot
    options: Options
    outbox: _Outbox
    _open: dict[Frame, _OpenFile] = field(default_factory=dict)
    _unusable: dict[int | None, str] = field(default_factory=dict)
    _read: dict[int, tuple[str, object]] = field(default_factory=dict)
    """By number: each file's digest and size."""

    def run(self, runner: Runner, inbox: _Inbox) -> None:
        for outcome in denoise_frames(runner, self.options, self._frames(inbox), self._progress):
            self._collect(outcome)
            del outcome

    def _collect(self, outcome: Denoised | Failed) -> None:
        file = self._open.pop(outcome.frame)
        file.outcomes.append(outcome)
        if len(file.outcomes) == len(file.loaded.source.pictures):
            number = file.job.number or 0
            told = list(self._left_out(number)), self._digests(number)
            self.outbox.send(
                partial(save, file.job, file.loaded, file.outcomes, self.options, *told)
            )

    def _frames(self, inbox: _Inbox) -> Iterator[Frame]:
        for job in self.shot.jobs:
            yield from self._opened(job, inbox.take())

    def _opened(self, job: FileTask, content: Loaded | Report) -> Iterable[Frame]:
        if isinstance(content, Report):
            self._unusable[job.number] = content.message
            if job.target:
                self.outbox.send(partial(replace, content))
            return []
        pictures = content.source.pictures
        self._read[job.number or 0] = content.origin.digest, content.size
        if not job.target:
            return [replace(frame, neighbour_only=True) for frame in pictures]
        self._open |= dict.fromkeys(pictures, _OpenFile(job, content))
        return list(pictures)

    def _progress(self, fraction: float) -> None:
        oldest = next(iter(self._open.values()), None)
        share = (
            (len(oldest.outcomes) + fraction) / len(oldest.loaded.source.pictures) if oldest else 0
        )
        self.outbox.progress(self.outbox.sent + share)

    def _near(self, number: int) -> dict[int, int]:
        """The numbers within the radius, by their distance in steps."""
        radius = self.options.temporal
        return {each: number + each * self.shot.span.step for each in range(-radius, radius + 1)}

    def _digests(self, number: int) -> dict[int, str]:
        near = {
            distance: self._read[n] for distance, n in self._near(number).items() if n in self._read
        }
        return {distance: digest for distance, (digest, size) in near.items() if size == near[0][1]}

    def _left_out(self, number: int) -> Iterator[str]:
        """The neighbours that the stream cannot know of. It tells of gaps between its frames."""
        given = range(self.shot.jobs[0].number or 0, (self.shot.jobs[-1].number or 0) + 1)
        for near in self._near(number).values():
            if near in self._unusable:
                yield f"Frame {near} is left out as a neighbour. {self._unusable[near]}"
            elif near in self.shot.span and near not in given:
                yield f"Frame {near} is missing, so it is left out as a neighbour."
