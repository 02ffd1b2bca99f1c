"""Denoising shots file by file, while one thread reads the next and another writes the previous."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest

from ..errors import enough_memory
from ..files.traces import TraceNote
from ..filter.runner import Runner
from ..monitor import Progress
from ..passes.buffers import RenderBuffers
from ..pipeline import Denoised, Failed, denoise_frames
from .jobs import FileJob, FileResult, OnResult, Shot
from .memory import may_read_ahead
from .per_file import OpenFile, load, save
from .trace_files import lacking_neighbours


def denoise_shots(
    runner: Runner, shots: Sequence[Shot], progress: Progress, on_result: OnResult
) -> None:
    """Denoise the shots on this machine.

    `progress` gets the number of files denoised. `on_result` runs on the writing thread.
    """
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        with enough_memory():  # Start both threads now: later there may be no memory for them.
            for pool in (reader, writer):
                pool.submit(int).result()
        outbox = _Outbox(writer, on_result, progress)
        inbox = _read_files(reader, shots, outbox)
        for shot in shots:
            _ShotRun(shot, outbox).run(runner, inbox)
        outbox.wait()


@dataclass
class _Outbox:
    """Writes one file at a time. The next has to wait, so that a slow disk does not fill memory."""

    writer: ThreadPoolExecutor
    on_result: OnResult
    progress: Progress
    sent: int = 0
    _writing: Future[object] | None = None

    def send(self, finish: Callable[[], FileResult]) -> None:
        self.wait()
        # Popping `finish` from a list frees the file's pixels before it counts as written.
        work = [finish]
        self._writing = self.writer.submit(lambda: self.on_result(work.pop()()))
        self.sent += 1
        self.progress(self.sent)

    def wait(self) -> None:
        if self._writing:
            self._writing.result()


def _read_files(
    reader: ThreadPoolExecutor, shots: Sequence[Shot], outbox: _Outbox
) -> Iterator[OpenFile | FileResult]:
    """Yield each file, loaded. The next is read in the background, if memory allows."""
    files = [(job, shot) for shot in shots for job in shot.jobs]
    reading: Future[OpenFile | FileResult] | None = None
    for (job, shot), following in zip_longest(files, files[1:]):
        if reading is None:
            outbox.wait()
        content, reading = reading.result() if reading else load(job, shot), None
        header = content.source.image.header if isinstance(content, OpenFile) else None
        if following and header and may_read_ahead(header, shot.arguments.options):
            reading = reader.submit(load, *following)
        yield content
        del content


@dataclass
class _ShotRun:
    """Takes files apart into frames, and gathers the outcomes into files again."""

    shot: Shot
    outbox: _Outbox
    _open: dict[RenderBuffers, OpenFile] = field(default_factory=dict)
    _unusable: dict[int | None, str] = field(default_factory=dict)
    _read: dict[int, tuple[str, object]] = field(default_factory=dict)
    """The digest and the resolution of each file that has been read, by frame number."""
    _traces: dict[int, TraceNote] = field(default_factory=dict)

    def run(self, runner: Runner, inbox: Iterator[OpenFile | FileResult]) -> None:
        options = self.shot.arguments.options
        wanted, frames = {job.number or 0 for job in self.shot.wanted}, self._frames(inbox)
        for outcome in denoise_frames(
            runner, options, frames, self._progress, step=self.shot.span.step, wanted=wanted
        ):
            self._collect(outcome)
            del outcome

    def _collect(self, outcome: Denoised | Failed) -> None:
        file = self._open.pop(outcome.buffers)
        file.outcomes.append(outcome)
        if len(file.outcomes) == len(file.source.pictures):
            number = file.job.number or 0
            told = list(self._left_out(number)), self._digests(number)
            own, radius = file.source.trace, self.shot.arguments.options.temporal
            near = own and lacking_neighbours(
                file.job.source, own, radius, self._traces, self._unusable
            )
            if reason := next(near, None) if near else None:
                self.outbox.send(partial(file.job.result, "failed", reason))
            else:
                self.outbox.send(partial(save, file, self.shot, *told))

    def _frames(self, inbox: Iterator[OpenFile | FileResult]) -> Iterator[RenderBuffers]:
        for job in self.shot.jobs:
            yield from self._opened(job, next(inbox))

    def _opened(self, job: FileJob, content: OpenFile | FileResult) -> Iterable[RenderBuffers]:
        if isinstance(content, FileResult):
            self._unusable[job.number] = content.message
            if job.target:
                self.outbox.send(partial(replace, content))
            return []
        pictures = content.source.pictures
        self._read[job.number or 0] = content.fingerprint.digest, content.size
        if note := content.source.trace:
            self._traces[note.frame] = note
        if job.target:
            self._open |= dict.fromkeys(pictures, content)
        return list(pictures)

    def _progress(self, fraction: float) -> None:
        oldest = next(iter(self._open.values()), None)
        share = (len(oldest.outcomes) + fraction) / len(oldest.source.pictures) if oldest else 0
        self.outbox.progress(self.outbox.sent + share)

    def _near(self, number: int) -> dict[int, int]:
        """Return the frame numbers within the temporal radius, by their distance in steps."""
        radius = self.shot.arguments.options.temporal
        return {each: number + each * self.shot.span.step for each in range(-radius, radius + 1)}

    def _digests(self, number: int) -> dict[int, str]:
        near = {
            distance: self._read[n] for distance, n in self._near(number).items() if n in self._read
        }
        return {distance: digest for distance, (digest, size) in near.items() if size == near[0][1]}

    def _left_out(self, number: int) -> Iterator[str]:
        """Yield a warning for each neighbour that is unusable, or missing at an end of the jobs.

        The pipeline cannot know of those. It warns only of gaps between the frames that it is
        given.
        """
        given = range(self.shot.jobs[0].number or 0, (self.shot.jobs[-1].number or 0) + 1)
        for near in self._near(number).values():
            if near in self._unusable:
                yield f"Frame {near} is left out as a neighbour. {self._unusable[near]}"
            elif near in self.shot.span and near not in given:
                yield f"Frame {near} is missing, so it is left out as a neighbour."
