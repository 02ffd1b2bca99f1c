"""Entrants take turns, so that whatever else the machine does weighs on all of them alike."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from ..errors import QuellError

JOBS = ("arrays", "network")
_GPU_ENTRANTS = ("cudnn", "cuda", "oidn-cuda")


@dataclass
class Result:
    """What was measured of one entrant. Times are in seconds."""

    entrant: str
    first: float
    """From importing its library to its first picture."""
    memory: int | None
    seconds: dict[str, list[float]] = field(default_factory=lambda: {job: [] for job in JOBS})
    speedup: dict[str, float] = field(default_factory=dict)
    """For each job, the median time of OIDN's matching device over this entrant's."""


def peer_of(backend: str) -> str:
    return "oidn-cuda" if backend in _GPU_ENTRANTS else "oidn-cpu"


def race(
    backends: Sequence[str],
    settings: dict[str, Any],
    size: tuple[int, int],
    repeats: int,
    *,
    peers: bool = True,
    jobs: Sequence[str] = JOBS,
) -> list[Result]:
    """Time the back ends, and OIDN beside them if it is installed. The first run is the warm-up."""
    rivals = dict.fromkeys(map(peer_of, backends)) if peers and find_spec("pyoidn") else {}
    with ExitStack() as stack:
        processes, results = {}, {}
        for name in [*backends, *rivals]:
            processes[name] = stack.enter_context(_start(name, settings, size))
            first = _ask(name, processes[name], None)
            results[name] = Result(name, first["seconds"], first["memory"])
        for job in jobs:
            # The network's first turn only sets it up.
            for turn in range(-(job == "network"), repeats):
                for name, process in processes.items():
                    seconds = _ask(name, process, job)["seconds"]
                    if turn >= 0:
                        results[name].seconds[job].append(seconds)
    for name in backends if rivals else ():
        ours, theirs = results[name].seconds, results[peer_of(name)].seconds
        results[name].speedup = {job: median(theirs[job]) / median(ours[job]) for job in jobs}
    return list(results.values())


@contextmanager
def _start(
    name: str, settings: dict[str, Any], size: tuple[int, int]
) -> Iterator["subprocess.Popen[str]"]:
    (height, width), gpu = size, name in _GPU_ENTRANTS
    task = {"height": height, "width": width, "gpu": gpu, "settings": settings | {"backend": name}}
    # Inside Blender the package has another name, so the child imports it from its folder.
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    with subprocess.Popen(
        [sys.executable, "-m", "denoise_core.bench", json.dumps(task)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": path},
    ) as process:
        yield process


def _ask(name: str, process: "subprocess.Popen[str]", job: str | None) -> dict[str, Any]:
    assert process.stdin
    assert process.stdout
    if job:
        print(job, file=process.stdin, flush=True)
    answer: dict[str, Any] = json.loads(process.stdout.readline() or '{"error": "It crashed."}')
    if "error" in answer:
        raise QuellError(f"Cannot time {name}. {answer['error']}")
    return answer
