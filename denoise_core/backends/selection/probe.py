"""Putting a question to a child process, unless its answer is remembered.

A broken library or driver can abort or hang the process that loads it. An answer holds until a
driver, a library or Quell changes.
"""

import errno
import hashlib
import threading
import time
from collections.abc import Callable
from functools import cache as once
from pathlib import Path
from typing import Any, Literal

from ... import cache
from ..protocol import FaultError, UnusableError
from . import machine
from .child import Child, NoAnswerError, answer

TIMEOUT_SECONDS = 180
PAUSE_SECONDS = 600
"""How long a process waits before it retries a probe that hung. Other processes try at once."""

Reply = tuple[Literal["ok", "unsuited", "broken", "inconclusive"], Any]
"""A probe's outcome, with its answer or else the problem in words. An inconclusive outcome may be
temporary, so it is not cached."""

# The statuses after SIGINT, SIGKILL and SIGTERM, which say nothing about the back end.
_STOPPED_FROM_OUTSIDE = (-2, -9, -15)
_CUDA_DEVICE_UNAVAILABLE = 46
_FILE_TROUBLE = (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.ENOTDIR)
_REPAIR = "Update the driver or install its libraries again, then run: quell doctor"

_lock = threading.RLock()
_hung_at: dict[str, float] = {}


def ask(depends_on: object, module: str, *arguments: object) -> Any:
    """Run the module's `main` in a child process, and return what it passes to `reply`.

    The answer is cached until `depends_on`, the machine or Quell changes. A failure raises
    `UnusableError`.
    """
    key = ascii((module, depends_on, machine.signature(), fingerprint()))
    with _lock:  # Self-tests side by side would spoil each other's times.
        stored = cache.recall("probes", key)
        state, value = stored or _run(key, module, *arguments)
        if not stored and state != "inconclusive":
            cache.remember("probes", key, (state, value))
    if state != "ok":
        raise (UnusableError if state == "unsuited" else FaultError)(value)
    return value


def forget() -> None:
    with _lock:
        cache.forget("probes")
        _hung_at.clear()


def reply(work: Callable[[], object]) -> None:
    """Send the parent what `work` returns, or why it fails. Call this in the child."""
    try:
        answer(("ok", work()))
    except Exception as error:
        answer(_failure(error))


def _failure(error: Exception) -> Reply:
    if isinstance(error, UnusableError):
        return "broken" if isinstance(error, FaultError) else "unsuited", str(error)
    if isinstance(error, MemoryError):
        return "inconclusive", "The device has no memory to spare now."
    if getattr(error.__cause__, "status", None) == _CUDA_DEVICE_UNAVAILABLE:
        return "inconclusive", "Another process has the GPU to itself now."
    if isinstance(error, OSError) and error.errno in _FILE_TROUBLE:
        return "inconclusive", f"Its self-test cannot use a file: {error}."
    cause = " ".join(str(error).split())[:400].rstrip(".")
    return "broken", f"Its self-test failed: {cause}. {_REPAIR}"


def _run(key: str, module: str, *arguments: object) -> Reply:
    hang: Reply = "inconclusive", f"Its self-test did not end in {TIMEOUT_SECONDS} seconds."
    if key in _hung_at and time.monotonic() - _hung_at[key] < PAUSE_SECONDS:
        return hang
    try:
        with Child(module, *arguments) as child:
            return child.receive(TIMEOUT_SECONDS)
    except OSError as error:
        return "inconclusive", f"Python cannot be started for its self-test: {error}"
    except NoAnswerError as end:
        if end.status is None:
            _hung_at[key] = time.monotonic()
            return hang
        if end.status in _STOPPED_FROM_OUTSIDE:
            return "inconclusive", "Its self-test was stopped."
        last_words = " ".join(end.lines[-2:]) or "no message"
        return "broken", f"Its self-test {end} ({last_words}). {_REPAIR}"


@once
def fingerprint() -> str:
    """Return a hash of the back ends' source code."""
    folder = Path(__file__).parents[1]
    files = sorted(file for kind in ("py", "[ch]", "cu*") for file in folder.rglob(f"*.{kind}"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
