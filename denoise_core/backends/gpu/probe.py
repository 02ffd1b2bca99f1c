"""Whether a GPU back end can be trusted with this process.

A broken installation can abort the process or give a wrong picture. So a child process tries the
back end first (`trial`), and its outcome is kept until the driver, a library or Quell changes.
"""

import hashlib
import os
import sys
from functools import cache as once
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ... import gpu_libraries
from ...errors import QuellError
from ...gpu_libraries.driver import find_driver
from ..protocol import Backend, DeviceError, UnusableError
from . import cache, libraries
from .child import run_child

TIMEOUT_SECONDS = 180

# By SIGINT, SIGKILL or SIGTERM, which says nothing about the GPU.
_STOPPED_FROM_OUTSIDE = (-2, -9, -15)


class Outcome(NamedTuple):
    passed: bool
    text: str  # the hardware, or the problem
    lasting: bool = True


def create_if_sound(name: str, index: int) -> Backend:
    match cache.recall("outcomes", (name, _machine(index))):
        case None:
            examine(name, index)
        case [False, problem, _]:
            raise UnusableError(f"{problem} To try it again, run: quell doctor")
    try:
        return create_unchecked(name, index)
    except (DeviceError, MemoryError, ImportError, OSError) as error:
        raise UnusableError(f"It cannot start: {error}") from error


def create_unchecked(name: str, index: int) -> Backend:
    backend: Backend = import_module(f"..{name}.backend", __package__).start(index)
    return backend


def examine(name: str, index: int) -> str:
    """Try the back end now, whatever is remembered, and say what it runs on."""
    key = (name, _machine(index))
    outcome = _run_trial(name, index)
    if outcome.lasting:
        cache.remember("outcomes", key, outcome)
    if not outcome.passed:
        raise UnusableError(outcome.text)
    return outcome.text


def record_fault(name: str, index: int, problem: str) -> None:
    """Keep a back end out of use, as if it had failed its trial."""
    cache.remember("outcomes", (name, _machine(index)), Outcome(False, problem))


def cuda_has_won(index: int) -> bool:
    """Whether on this machine `cuda` has passed the GPU tests, and was faster than `cudnn`."""
    try:
        return bool(cache.recall("winner", _machine(index)) == "cuda")
    except UnusableError:
        return False


def record_winner(index: int, name: str | None) -> None:
    cache.remember("winner", _machine(index), name)


def _machine(index: int) -> tuple[object, ...]:
    """All that an outcome depends on. This is quick, and says so if something basic is missing."""
    try:
        driver = find_driver()
        gpu_libraries.load()
    except QuellError as error:
        raise UnusableError(str(error)) from None
    if index >= len(driver.gpus):
        listed = ", ".join(f"{number} ({gpu.name})" for number, gpu in enumerate(driver.gpus))
        raise UnusableError(f"There is no GPU {index}. Set device to one of: {listed}.")
    if not libraries.has_cupy():
        raise UnusableError(f"CuPy is not installed. {libraries.INSTALL}")
    folder = os.environ.get(gpu_libraries.VARIABLE)
    return driver.cuda, driver.gpus[index], libraries.versions(), folder, sys.prefix, fingerprint()


def _run_trial(name: str, index: int) -> Outcome:
    try:
        child = run_child("backends.gpu.trial", name, index, seconds=TIMEOUT_SECONDS)
    except OSError as error:
        return Outcome(False, f"Python cannot be started for its trial: {error}", lasting=False)
    if child.answers:
        return Outcome(*child.answers[0])
    if child.status is None:
        return Outcome(False, f"Its trial did not end in {TIMEOUT_SECONDS} seconds.")
    last_words = " ".join(child.other_lines[-2:]) or "no message"
    return Outcome(
        False,
        f"It crashed in a trial, with status {child.status} ({last_words}). "
        f"A library may be missing or of another CUDA version. {libraries.INSTALL}",
        lasting=child.status not in _STOPPED_FROM_OUTSIDE,
    )


@once
def fingerprint() -> str:
    """Of the code of the GPU back ends."""
    folders = (Path(__file__).parents[1] / name for name in ("gpu", "cudnn", "cuda"))
    files = sorted(file for folder in folders for file in folder.glob("*.*"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
