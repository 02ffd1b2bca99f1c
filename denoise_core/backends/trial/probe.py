"""Putting a question to a child process, unless its answer is remembered."""

import hashlib
import threading
import time
from collections.abc import Callable
from enum import StrEnum, auto
from functools import cache as once
from pathlib import Path
from typing import Any, NamedTuple

from ... import cache
from .. import machine
from ..child import Child, NoAnswerError, answer
from ..protocol import FaultError, UnusableError

TIMEOUT_SECONDS = 180
PAUSE_SECONDS = 600
"""How long a process that has met a hang leaves it alone. Any other process tries at once."""

# By SIGINT, SIGKILL or SIGTERM, which says nothing about the back end.
_STOPPED_FROM_OUTSIDE = (-2, -9, -15)
_CUDA_DEVICE_UNAVAILABLE = 46

_lock = threading.RLock()
_hung_at: dict[str, float] = {}


class State(StrEnum):
    SOUND = auto()
    UNSUITED = auto()
    BROKEN = auto()
    WRONG = auto()
    UNDECIDED = auto()
    """Something that may pass was in the way, so it is not remembered."""


class Outcome(NamedTuple):
    state: State
    value: Any
    """The answer, or else the problem in words."""

    def unwrap(self) -> Any:
        if self.state == State.SOUND:
            return self.value
        raise (UnusableError if self.state == State.UNSUITED else FaultError)(self.value)


def ask(depends_on: object, module: str, *arguments: object) -> Outcome:
    """What `main` of the module gives to `conclude`."""
    key = ascii((module, depends_on, machine.signature(), fingerprint()))
    with _lock:  # Trials side by side would spoil each other's times.
        if stored := cache.recall("trials", key):
            return Outcome(State(stored[0]), stored[1])
        outcome = _run(key, module, *arguments)
        # A wrong picture is kept apart, for longer.
        if outcome.state not in (State.UNDECIDED, State.WRONG):
            cache.remember("trials", key, outcome)
        return outcome


def forget() -> None:
    with _lock:
        cache.forget("trials")
        _hung_at.clear()


def conclude(work: Callable[[], Outcome]) -> None:
    """In the child."""
    answer(outcome_of(work))


def outcome_of(work: Callable[[], Outcome]) -> Outcome:
    try:
        return work()
    except MemoryError:
        return Outcome(State.UNDECIDED, "The device has no memory to spare now.")
    except UnusableError as error:
        return Outcome(
            State.BROKEN if isinstance(error, FaultError) else State.UNSUITED, str(error)
        )
    except Exception as error:
        if getattr(error.__cause__, "status", None) == _CUDA_DEVICE_UNAVAILABLE:
            return Outcome(State.UNDECIDED, "Another process has the GPU to itself now.")
        cause = " ".join(str(error).split())[:400].rstrip(".")
        return Outcome(State.BROKEN, _broken(f"Its trial failed: {cause}."))


def _run(key: str, module: str, *arguments: object) -> Outcome:
    hang = Outcome(State.UNDECIDED, f"Its trial did not end in {TIMEOUT_SECONDS} seconds.")
    if key in _hung_at and time.monotonic() - _hung_at[key] < PAUSE_SECONDS:
        return hang
    try:
        with Child(module, *arguments) as child:
            state, value = child.receive(TIMEOUT_SECONDS)
        return Outcome(State(state), value)
    except OSError as error:
        return Outcome(State.UNDECIDED, f"Python cannot be started for its trial: {error}")
    except NoAnswerError as end:
        if end.status is None:
            _hung_at[key] = time.monotonic()
            return hang
        if end.status in _STOPPED_FROM_OUTSIDE:
            return Outcome(State.UNDECIDED, "Its trial was stopped.")
        last_words = " ".join(end.lines[-2:]) or "no message"
        problem = f"It crashed in a trial, with status {end.status} ({last_words})."
        return Outcome(State.BROKEN, _broken(problem))


def _broken(problem: str) -> str:
    return f"{problem} Update the driver or install its libraries again, then run: quell doctor"


@once
def fingerprint() -> str:
    """Of the code of the back ends."""
    folder = Path(__file__).parents[1]
    files = sorted(file for kind in ("py", "[ch]", "cu*") for file in folder.rglob(f"*.{kind}"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
