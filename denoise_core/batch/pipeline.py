"""Shots through the denoiser, while one thread reads the next file and another writes the last."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from ..files.frames import Source
from ..filter.runner import Runner
from ..monitor import Progress
from ..options import Options
from ..passes.frame import Denoised, Failed, Frame
from ..passes.stream import denoise_frames
from .jobs import FileTask, Report, Shot
from .steps import load, save

Loaded = tuple[FileTask, Source | Report]
OnReport = Callable[[Report], object]


def denoise_shots(
    runner: Runner, options: Options, shots: Sequence[Shot], progress: Progress, on_report: OnReport
) -> None:
    """`progress` takes the number of files denoised. `on_report` runs on the writing thread."""
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        files = _read_ahead(reader, [job for shot in shots for job in shot.jobs], options)
        outbox = _Outbox(writer, on_report, progress)
        for shot in shots:
            _ShotRun(shot, options, outbox).run(runner, islice(files, len(shot.jobs)))
        outbox.wait()


def _read_ahead(
    reader: ThreadPoolExecutor, jobs: list[FileTask], options: Options
) -> Iterator[Loaded]:
    reading = (reader.submit(load, job, options) for job in jobs)
    coming = next(reading, None)
    for job in jobs:
        assert coming
        content = coming.result()
        coming = next(reading, None)
        yield job, content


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
        self._writing = self.writer.submit(lambda: self.on_report(finish()))
        self.sent += 1
        self.progress(self.sent)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()


@dataclass
class _OpenFile:
    job: FileTask
    source: Source
    outcomes: list[Denoised | Failed] = field(default_factory=list)


@dataclass
class _ShotRun:
    """Takes files apart into frames, and gathers the outcomes into files again."""

    shot: Shot
    options: Options
    outbox: _Outbox
    _open: dict[Frame, _OpenFile] = field(default_factory=dict)
    _unusable: dict[int | None, str] = field(default_factory=dict)

    def run(self, runner: Runner, files: Iterable[Loaded]) -> None:
        for outcome in denoise_frames(runner, self.options, self._frames(files), self._progress):
            file = self._open.pop(outcome.frame)
            file.outcomes.append(outcome)
            if len(file.outcomes) == len(file.source.pictures):
                warnings = list(self._left_out(file.job.number or 0))
                self.outbox.send(
                    partial(save, file.job, file.source, file.outcomes, self.options, warnings)
                )

    def _frames(self, files: Iterable[Loaded]) -> Iterator[Frame]:
        for job, content in files:
            if isinstance(content, Report):
                self._unusable[job.number] = content.message
                if job.target:
                    self.outbox.send(partial(replace, content))
            elif job.target:
                self._open |= dict.fromkeys(content.pictures, _OpenFile(job, content))
                yield from content.pictures
            else:
                yield from (replace(frame, neighbour_only=True) for frame in content.pictures)

    def _progress(self, fraction: float) -> None:
        oldest = next(iter(self._open.values()), None)
        share = (len(oldest.outcomes) + fraction) / len(oldest.source.pictures) if oldest else 0
        self.outbox.progress(self.outbox.sent + share)

    def _left_out(self, number: int) -> Iterator[str]:
        """The neighbours that the stream cannot know of. It tells of gaps between its frames."""
        given = range(self.shot.jobs[0].number or 0, (self.shot.jobs[-1].number or 0) + 1)
        reach = self.options.temporal * self.shot.span.step
        for near in range(number - reach, number + reach + 1, self.shot.span.step):
            if near in self._unusable:
                yield f"Frame {near} is left out as a neighbour. {self._unusable[near]}"
            elif near in self.shot.span and near not in given:
                yield f"Frame {near} is missing, so it is left out as a neighbour."
