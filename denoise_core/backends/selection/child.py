"""Calling a function of this package in a child process, where a crash or a hang does no harm."""

import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Self, cast

from ..oidn import location

_CORE = Path(__file__).parents[2]
_PREFIX = "answer: "
_START = (
    "import importlib, json, sys; sys.path[:], module, arguments = json.loads(input()); "
    "importlib.import_module(module).main(*arguments)"
)
_LINES_KEPT = 30
_EXIT_SECONDS = 5


class NoAnswerError(Exception):
    """The child gave no answer.

    `status` is its exit status, or None if its time ran out. `lines` is the end of its output.
    """

    def __init__(self, status: int | None, lines: list[str]) -> None:
        super().__init__("time ran out" if status is None else f"crashed with status {status}")
        self.status, self.lines = status, lines


class Child:
    """A child process that calls `main` of a module, which is named from the package's root.

    Arguments, requests and answers are passed as JSON.
    """

    def __init__(self, module: str, *arguments: object) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | location.for_children(),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._answers: SimpleQueue[str | None] = SimpleQueue()
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        threading.Thread(target=self._listen, name="quell-child", daemon=True).start()
        # In Blender this package has a name that only Blender can import, so the child imports it
        # by its folder's name.
        self.send([[str(_CORE.parent), *map(str, sys.path)], f"{_CORE.name}.{module}", arguments])

    def send(self, request: object) -> None:
        with suppress(OSError):  # If the child has ended, `receive` reports that.
            self._input.write(json.dumps(request).encode() + b"\n")
            self._input.flush()

    def receive(self, seconds: float | None = None) -> Any:
        try:
            text = self._answers.get(timeout=seconds and max(seconds, 0))
            if text is not None:
                return json.loads(text)
            status = self._process.wait(_EXIT_SECONDS)
        except (Empty, subprocess.TimeoutExpired):
            status = None
        raise NoAnswerError(status, list(self._lines))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        # A process that is stuck in a driver cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        with suppress(OSError):
            self._input.close()

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as output:
            for line in (each.decode(errors="replace").rstrip() for each in output):
                if line.startswith(_PREFIX):
                    self._answers.put(line.removeprefix(_PREFIX))
                elif line:
                    self._lines.append(line)
        self._answers.put(None)


def answer(value: object) -> None:
    """Send a value to the parent. Call this in the child."""
    sys.stdout.write(f"\n{_PREFIX}{json.dumps(value)}\n")
    sys.stdout.flush()


def requests() -> Iterator[Any]:
    """Yield what the parent sends, until it closes the pipe. Call this in the child."""
    return map(json.loads, sys.stdin)
