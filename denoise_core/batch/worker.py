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
from ..files.atomic import sweeping
from ..filter.runner import Runner
from ..options import OPTIONS, Options
from .jobs import FileResult, Shot
from .streaming import denoise_shots

_NANNYS_TRIM_THRESHOLD = "65536"
# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def identity() -> str:
    """What all machines must share. Clones of one version may differ, so it is the code itself."""
    core = Path(__file__).parents[1]
    files = (file for kind in ("py", "[ch]", "cu*") for file in core.rglob(f"*.{kind}"))
    # Windows sorts names and ends lines in its own way.
    code = b"".join(sorted(file.read_bytes().replace(b"\r", b"") for file in files))
    digest = hashlib.sha256(code).hexdigest()[:8]
    return f"Quell {digest} on Python {sys.version_info.major}.{sys.version_info.minor}"


def require(wanted: str) -> None:
    """To the client, another Quell is as good as none: both are an `ImportError`."""
    if identity() != wanted:
        raise ImportError(f"It has {identity()}")


def work(wanted: str, pickled_run: bytes, begun: str) -> list[FileResult] | None:
    """None if another worker has died of this run, which Dask would try twice more."""
    require(wanted)
    try:
        return _denoise(pickle.loads(pickled_run), begun)
    except ImportError as error:  # This worker fits, so the client must not offer the run again.
        raise QuellError(str(error)) from error


def _denoise(run: Shot, begun: str) -> list[FileResult] | None:
    distributed = import_module("distributed")
    worker, mark = distributed.get_worker(), distributed.Event(begun)
    task = worker.state.tasks[worker.get_current_task()]

    def progress(files: float) -> None:
        # Dask cannot stop a task that is running. It only marks it, also when the client is gone.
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
            with sweeping(job.target for job in run.jobs if job.target):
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
    """Dask's nanny has glibc return all freed memory, so that each array faults its pages in anew.

    A threshold of the user's own is left alone.
    """
    is_nannys = os.environ.get("MALLOC_TRIM_THRESHOLD_") == _NANNYS_TRIM_THRESHOLD
    if is_nannys and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
