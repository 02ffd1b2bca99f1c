"""Shots on Dask distributed, in runs of neighbouring frames. All machines see the same files."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import Any
from uuid import uuid4

from ..errors import Cancelled, QuellError
from ..files.atomic import sweeping
from ..filter.runner import Runner
from ..monitor import Progress, log
from ..options import OPTIONS, Options
from .jobs import FileTask, Report, Shot, failure
from .pipeline import OnReport, denoise_shots

_RUNS_PER_WORKER = 4
_CONNECT_SECONDS = 10


def denoise_on_farm(
    address: str, options: Options, shots: Sequence[Shot], progress: Progress, on_report: OnReport
) -> None:
    """`progress` takes the number of files that have ended."""
    weights = options.weights and options.weights.absolute()
    options, ended = replace(options, weights=weights), 0
    with _connected(address) as (distributed, client):
        workers = len(client.nthreads())
        if not workers:
            log.warning("The scheduler has no workers yet. Waiting for one.")
        runs, pending = {}, distributed.as_completed(loop=client.loop)

        def submit(run: Shot, *, is_suspect: bool = False) -> None:
            # As one opaque call, or Dask would search every job for futures.
            begun = f"quell-{uuid4().hex}"
            work = partial(_work, _absolute(run), options, begun)
            task = client.submit(work, pure=False, retries=1)
            runs[task.key] = run, is_suspect
            pending.add(task)

        length = _run_length(sum(len(shot.wanted) for shot in shots), workers, options.temporal)
        for shot in shots:
            for run in _runs(shot, length, options.temporal):
                submit(run)
        for task in pending:
            run, is_suspect = runs.pop(task.key)
            try:
                reports = task.result()
            except distributed.KilledWorker:
                reports = None
            except Exception as error:  # whatever a worker or the connection may raise
                reason = f"The farm failed: {str(error) or type(error).__name__}"
                reports = [failure(job, reason) for job in run.wanted]
            if reports is None and is_suspect:
                reports = [failure(run.wanted[0], "It brought down each worker that tried it.")]
            elif reports is None:  # find the frame that does it
                reports = []
                for single in _runs(run, 1, options.temporal):
                    submit(single, is_suspect=True)
            task.release()  # or Dask would do the run again if its worker died later
            typed = {job.source.absolute(): job for job in run.wanted}
            for report in reports:
                job = typed[report.source.absolute()]
                on_report(replace(report, source=job.source, target=job.target))
            ended += len(reports)
            progress(ended)


@contextmanager
def _connected(address: str) -> Iterator[tuple[Any, Any]]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise QuellError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise QuellError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from None
    try:
        yield distributed, client
    finally:
        client.close()  # which cancels its tasks


def _run_length(frames: int, workers: int, radius: int) -> int:
    """Short enough to keep all workers busy, long enough to pay for the frames at both ends."""
    even = math.ceil(frames / max(workers, 1))
    return min(even, max(4 + 8 * radius, min(even // _RUNS_PER_WORKER, 16 + 16 * radius)))


def _runs(shot: Shot, length: int, radius: int) -> Iterator[Shot]:
    wanted = shot.wanted
    for start in range(0, len(wanted), length):
        yield shot.part(wanted[start : start + length], radius)


def _absolute(shot: Shot) -> Shot:
    def moved(job: FileTask) -> FileTask:
        guides = {role: path.absolute() for role, path in job.guide_files.items()}
        target = job.target and job.target.absolute()
        return replace(job, source=job.source.absolute(), target=target, guide_files=guides)

    return replace(shot, jobs=tuple(map(moved, shot.jobs)))


def _work(run: Shot, options: Options, begun: str) -> list[Report] | None:
    """On a worker. None if another has died of this run, which Dask would try twice more."""
    distributed = import_module("distributed")
    worker, mark = distributed.get_worker(), distributed.Event(begun)
    task = worker.state.tasks[worker.get_current_task()]

    def progress(files: float) -> None:
        # Dask cannot stop a task that is running. It only marks it, also when the client is gone.
        if task.state == "cancelled":
            raise Cancelled

    # The worker's own environment gives the machine options that the user left alone.
    machine = options.in_group("machine")
    given = {name: value for name, value in machine.items() if value != OPTIONS[name].default}
    reports: list[Report] = []
    try:
        if mark.is_set():
            with sweeping(job.target for job in run.jobs if job.target):
                return None
        mark.set()
        denoise_shots(_runner(Options.of(**given)), options, [run], progress, reports.append)
    finally:
        mark.clear()
    return reports


@cache
def _runner(machine: Options) -> Runner:
    return Runner(machine)
