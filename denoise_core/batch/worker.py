"""What runs on a Dask worker."""

import ctypes
import hashlib
import os
import pickle
import platform
import sys
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

from ..errors import Cancelled, QuellError
from ..files.atomic import removing_stale_partials
from ..filter.runner import Runner
from ..options import OPTIONS, Options
from .jobs import FileResult, Shot
from .streaming import denoise_shots

_NANNYS_TRIM_THRESHOLD = "65536"
# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def identity() -> str:
    """Name the versions of Quell and Python, which must be the same on all machines of a farm.

    Quell is named by a hash of its code, since two clones with one version number may differ.
    """
    core = Path(__file__).parents[1]
    files = (file for kind in ("py", "[ch]", "cu*") for file in core.rglob(f"*.{kind}"))
    # Sort by content and drop carriage returns: Windows orders names and ends lines differently.
    code = b"".join(sorted(file.read_bytes().replace(b"\r", b"") for file in files))
    digest = hashlib.sha256(code).hexdigest()[:8]
    return f"Quell {digest} on Python {sys.version_info.major}.{sys.version_info.minor}"


def require(wanted: str) -> None:
    """Raise `ImportError` unless this worker has the `wanted` identity.

    A worker without Quell raises the same error, so the client treats the two alike.
    """
    if identity() != wanted:
        raise ImportError(f"It has {identity()}")


def work(wanted: str, pickled_run: bytes, begun: str) -> list[FileResult] | None:
    """Denoise a run of frames on this worker, and return the results.

    Return None if another worker has died on this run, which Dask would otherwise try twice more.
    `begun` names the Dask event that is set while a worker has the run.
    """
    require(wanted)
    try:
        return _denoise(pickle.loads(pickled_run), begun)
    # The client takes an ImportError for an unfit worker, and would queue the run again.
    except ImportError as error:
        raise QuellError(str(error)) from error


def _denoise(run: Shot, begun: str) -> list[FileResult] | None:
    distributed = import_module("distributed")
    worker, mark = distributed.get_worker(), distributed.Event(begun)
    task = worker.state.tasks[worker.get_current_task()]

    def progress(files: float) -> None:
        # Dask cannot stop a running task. It only marks it as cancelled, even when the client is
        # gone, so the task has to stop itself.
        if task.state == "cancelled":
            raise Cancelled

    # The worker's own environment gives the machine options that the user left alone.
    options = run.arguments.options
    machine = options.in_group("machine") | {"quality": options.quality}
    given = {name: value for name, value in machine.items() if value != OPTIONS[name].default}
    results: list[FileResult] = []
    _keep_freed_memory()
    try:
        if mark.is_set():
            with removing_stale_partials(job.target for job in run.jobs if job.target):
                return None
        mark.set()
        denoise_shots(_runner(Options.of(**given)), [run], progress, results.append)
    finally:
        mark.clear()
    return results


@lru_cache(maxsize=1)
def _runner(machine: Options) -> Runner:
    return Runner(machine)


def _keep_freed_memory() -> None:
    """Have glibc keep freed memory for the next array.

    Dask's nanny sets glibc to return all freed memory, so that each array faults its pages in anew.
    A threshold that the user has set is left alone.
    """
    is_nannys = os.environ.get("MALLOC_TRIM_THRESHOLD_") == _NANNYS_TRIM_THRESHOLD
    if is_nannys and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
