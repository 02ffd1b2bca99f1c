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
from .jobs import FileResult, FileTask, OnResult, Shot
from .streaming import denoise_shots

_RUNS_PER_WORKER = 4
_CONNECT_SECONDS = 10


def denoise_on_farm(
    address: str, shots: Sequence[Shot], progress: Progress, on_result: OnResult
) -> None:
    """`progress` takes the number of files that have ended."""
    frames, ended = sum(len(shot.wanted) for shot in shots), 0
    with _connected(address) as (distributed, client):
        workers = len(client.nthreads())
        if not workers:
            log.warning("The scheduler has no workers yet. Waiting for one.")
        runs, pending = {}, distributed.as_completed(loop=client.loop)

        def submit(run: Shot, *, is_suspect: bool = False) -> None:
            # As one opaque call, or Dask would search every job for futures.
            work = partial(_work, _for_worker(run), f"quell-{uuid4().hex}")
            task = client.submit(work, pure=False, retries=1)
            runs[task.key] = run, is_suspect
            pending.add(task)

        for shot in shots:
            for run in _runs(shot, _run_length(frames, workers, shot.arguments.options.temporal)):
                submit(run)
        for task in pending:
            run, is_suspect = runs.pop(task.key)
            try:
                results = task.result()
            except distributed.KilledWorker:
                results = None
            except Exception as error:  # whatever a worker or the connection may raise
                reason = f"The farm failed: {str(error) or type(error).__name__}"
                results = [job.result("failed", reason) for job in run.wanted]
            if results is None and is_suspect:
                reason = "It brought down each worker that tried it."
                results = [run.wanted[0].result("failed", reason)]
            elif results is None:  # find the frame that does it
                results = []
                for single in _runs(run, 1):
                    submit(single, is_suspect=True)
            task.release()  # or Dask would do the run again if its worker died later
            typed = {job.source.absolute(): job for job in run.wanted}
            for result in results:
                job = typed[result.input]
                on_result(replace(result, input=job.source, output=result.output and job.target))
            ended += len(results)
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


def _runs(shot: Shot, length: int) -> Iterator[Shot]:
    wanted = shot.wanted
    for start in range(0, len(wanted), length):
        yield shot.part(wanted[start : start + length])


def _for_worker(shot: Shot) -> Shot:
    """With absolute paths, and without the inputs as typed, which may be thousands."""

    def moved(job: FileTask) -> FileTask:
        guides = {role: path.absolute() for role, path in job.guide_files.items()}
        target = job.target and job.target.absolute()
        return replace(job, source=job.source.absolute(), target=target, guide_files=guides)

    options = shot.arguments.options
    options = replace(options, weights=options.weights and options.weights.absolute())
    arguments = replace(shot.arguments, inputs=(), options=options)
    return Shot(tuple(map(moved, shot.jobs)), shot.span, arguments)


def _work(run: Shot, begun: str) -> list[FileResult] | None:
    """On a worker. None if another has died of this run, which Dask would try twice more."""
    distributed = import_module("distributed")
    worker, mark = distributed.get_worker(), distributed.Event(begun)
    task = worker.state.tasks[worker.get_current_task()]

    def progress(files: float) -> None:
        # Dask cannot stop a task that is running. It only marks it, also when the client is gone.
        if task.state == "cancelled":
            raise Cancelled

    # The worker's own environment gives the machine options that the user left alone.
    machine = run.arguments.options.in_group("machine")
    given = {name: value for name, value in machine.items() if value != OPTIONS[name].default}
    results: list[FileResult] = []
    try:
        if mark.is_set():
            with sweeping(job.target for job in run.jobs if job.target):
                return None
        mark.set()
        denoise_shots(_runner(Options.of(**given)), [run], progress, results.append)
    finally:
        mark.clear()
    return results


@cache
def _runner(machine: Options) -> Runner:
    return Runner(machine)
