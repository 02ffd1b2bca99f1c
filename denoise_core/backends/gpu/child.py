"""Calling a function of this package in a child process, where a crash does no harm."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

_CORE = Path(__file__).parents[2]
_PREFIX = "answer: "
_START = (
    "import importlib, json, sys; sys.path[:], module, arguments = json.load(sys.stdin); "
    "importlib.import_module(module).main(*arguments)"
)


class Child(NamedTuple):
    """What a process has left behind."""

    status: int | None  # None if its time ran out
    answers: list[Any]
    other_lines: list[str]


def run_child(module: str, *arguments: object, seconds: float) -> Child:
    """Call `main` of a module, named from the package's root. It may `answer` many times."""
    # In Blender this package has a name that only Blender can import, so it goes by its folder.
    task = [str(_CORE.parent), *map(str, sys.path)], f"{_CORE.name}.{module}", arguments
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-c", _START],
            input=json.dumps(task).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        status, output = ended.returncode, ended.stdout
    except subprocess.TimeoutExpired as expired:
        status, output = None, expired.stdout or b""
    lines = output.decode(errors="replace").splitlines()
    return Child(
        status,
        [json.loads(line.removeprefix(_PREFIX)) for line in lines if line.startswith(_PREFIX)],
        [line for line in lines if line.strip() and not line.startswith(_PREFIX)],
    )


def answer(value: object) -> None:
    """In the child: hand a value that JSON can hold to the parent."""
    sys.stdout.write(f"\n{_PREFIX}{json.dumps(value)}\n")
    sys.stdout.flush()
