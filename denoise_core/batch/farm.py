"""Shots on Dask distributed, in runs of neighbouring frames. All machines see the same files."""

import math
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any
from uuid import uuid4

from ..errors import QuellError
from ..monitor import Progress, log
from . import worker
from .jobs import FileJob, FileResult, OnResult, Shot

_RUNS_PER_WORKER = 4
_CONNECT_SECONDS = 10
_POLL_SECONDS = 1


def denoise_on_farm(
    address: str, shots: Sequence[Shot], progress: Progress, on_result: OnResult
) -> None:
    """Denoise the shots on a Dask scheduler's workers. `progress` gets the count of files done."""
    frames, ended = sum(len(shot.wanted) for shot in shots), 0
    with _connected(address) as (distributed, client):
        farm = _Farm(distributed, client)
        workers = len(farm.fit_workers())
        if farm.misfits and not workers:
            raise QuellError(f"No worker has {worker.identity()}. Install it from one clone.")
        for shot in shots:
            length = _run_length(frames, workers, shot.arguments.options.temporal)
            farm.waiting += [(run, False) for run in _runs(shot, length)]
        while farm.waiting or farm.running:
            for result in farm.advance():
                on_result(result)
                ended += 1
            progress(ended)


class _Farm:
    """Hands a run of frames to each worker with the same Quell code. Workers may come and go."""

    def __init__(self, distributed: Any, client: Any) -> None:
        self._distributed, self._client = distributed, client
        self._fit: set[str] = set()
        self._was_empty = False
        self.misfits: set[str] = set()
        # Each run is paired with a flag: whether it is one frame suspected of killing workers.
        self.waiting: deque[tuple[Shot, bool]] = deque()
        self.running: dict[Any, tuple[Shot, bool]] = {}

    def fit_workers(self) -> list[str]:
        present = set(self._client.nthreads())
        if new := list(present - self._fit - self.misfits):
            question = _pickled(worker.require, worker.identity())
            answers = self._client.run(pickle.loads, question, workers=new, on_error="return")
            for address, problem in answers.items():
                if problem is None:
                    self._fit.add(address)
                elif not isinstance(problem, OSError):  # An OSError means that the worker has left.
                    self.misfits.add(address)
                    log.warning("The worker %s lacks %s. %s.", address, worker.identity(), problem)
        return list(present & self._fit)

    def advance(self) -> list[FileResult]:
        """Hand out waiting runs, wait briefly, and return the results of those that have ended."""
        try:
            self._hand_out()
        except Exception as error:  # whatever a lost connection may raise
            left = [*self.running.values(), *self.waiting]
            self.running, self.waiting = {}, deque()
            return [result for run, _ in left for result in _failed(run, error)]
        with suppress(Exception):  # Either a timeout, or an error that its task will report.
            self._distributed.wait(list(self.running), _POLL_SECONDS, "FIRST_COMPLETED")
        ended = [task for task in self.running if task.done()]
        return [result for task in ended for result in self._collect(task)]

    def _hand_out(self) -> None:
        workers = self.fit_workers()
        if not (workers or self._was_empty):
            log.warning("The scheduler has no workers to use. Waiting for one.")
        self._was_empty = not workers
        # Make the fit workers only a preference, or a run would wait for ever if they all died.
        where = {"workers": workers, "allow_other_workers": True} if self.misfits else {}
        while self.waiting and len(self.running) < len(workers):
            run, begun = pickle.dumps(_for_worker(self.waiting[0][0])), f"quell-{uuid4().hex}"
            call = _pickled(worker.work, worker.identity(), run, begun)
            task = self._client.submit(pickle.loads, call, key=begun, retries=1, **where)
            self.running[task] = self.waiting.popleft()
        if not self.running:
            time.sleep(_POLL_SECONDS)

    def _collect(self, task: Any) -> list[FileResult]:
        run, is_suspect = self.running.pop(task)
        try:
            results = task.result()
        except self._distributed.KilledWorker:
            results = None
        except ImportError:  # The run went to a worker that lacks this Quell, so queue it again.
            self.waiting.appendleft((run, is_suspect))
            return []
        except Exception as error:  # whatever a worker or the connection may raise
            return _failed(run, error)
        finally:
            task.release()  # or Dask would do the run again if its worker died later
        if results is None and is_suspect:
            return [run.wanted[0].result("failed", "It brought down each worker that tried it.")]
        if results is None:  # The run killed a worker. Retry its frames singly to find the cause.
            self.waiting += [(single, True) for single in _runs(run, 1)]
            return []
        typed = {job.source.absolute(): job for job in run.wanted}
        pairs = ((result, typed[result.input]) for result in results)
        return [replace(r, input=job.source, output=r.output and job.target) for r, job in pairs]


def _failed(run: Shot, error: Exception) -> list[FileResult]:
    reason = f"The farm failed: {str(error) or type(error).__name__}"
    return [job.result("failed", reason) for job in run.wanted]


def _pickled(function: Callable[..., object], *arguments: object) -> bytes:
    """Pickle a function call, so that `pickle.loads` performs it.

    A Dask worker shuts down for good if it cannot unpickle a task, as when it lacks Quell. If the
    unpickling happens inside the task, the failure is an ordinary error.
    """

    class Call:
        def __reduce__(self) -> tuple[Any, ...]:
            return function, arguments

    return pickle.dumps(Call())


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
    """Choose the number of frames in a run.

    Runs must be short enough to keep all workers busy, and long enough to outweigh the neighbours
    at both ends, which are denoised again for each run.
    """
    even = math.ceil(frames / max(workers, 1))
    return min(even, max(4 + 8 * radius, min(even // _RUNS_PER_WORKER, 16 + 16 * radius)))


def _runs(shot: Shot, length: int) -> Iterator[Shot]:
    wanted = shot.wanted
    for start in range(0, len(wanted), length):
        yield shot.part(wanted[start : start + length])


def _for_worker(shot: Shot) -> Shot:
    """Copy a shot for a worker: paths become absolute, and the long list of inputs is dropped."""

    def moved(job: FileJob) -> FileJob:
        guides = {role: path.absolute() for role, path in job.guide_files.items()}
        target = job.target and job.target.absolute()
        return replace(job, source=job.source.absolute(), target=target, guide_files=guides)

    options = shot.arguments.options
    options = replace(options, weights=options.weights and options.weights.absolute())
    arguments = replace(shot.arguments, inputs=(), options=options)
    return Shot(tuple(map(moved, shot.jobs)), shot.span, arguments)
