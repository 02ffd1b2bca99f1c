"""Timing back ends against OIDN. Their runs alternate, so that other load affects all alike."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from ..backends import EXTERNAL, ON_NVIDIA
from ..backends.oidn.api import DeviceType
from ..backends.protocol import UnusableError
from ..backends.selection import self_test
from ..backends.selection.child import Child, NoAnswerError
from ..backends.selection.devices import oidn_device
from ..errors import QuellError
from ..options import Options

JOBS = ("arrays", "network")


@dataclass
class Timing:
    """What was measured of one back end, or of OIDN. Times are in seconds."""

    name: str
    first: float
    """The time from importing the back end's library to finishing its first picture."""
    memory: int | None
    seconds: dict[str, list[float]] = field(default_factory=lambda: {job: [] for job in JOBS})
    speedup: dict[str, float] = field(default_factory=dict)
    """For each job, OIDN's median time on the same device divided by this back end's."""


def peer_of(backend: str, options: Options) -> str | None:
    """Name OIDN on the back end's device, such as "oidn-cpu", or return None if it cannot run."""
    try:
        if backend in EXTERNAL:
            number = (options.device or 0) if backend in ON_NVIDIA else options.device
            return f"oidn-{DeviceType(oidn_device(number).type).name.lower()}"
        oidn_device(None)
    except UnusableError:
        return None
    return "oidn-cpu"


def race(
    backends: Sequence[str],
    settings: dict[str, Any],
    size: tuple[int, int],
    repeats: int,
    *,
    peers: bool = True,
    jobs: Sequence[str] = JOBS,
) -> list[Timing]:
    """Time the back ends, and OIDN beside them if it is installed. The first run is the warm-up."""
    options = Options(**settings)
    # Run the self-tests now, or the first picture's time would include them.
    for name in {*backends} & {*EXTERNAL}:
        self_test.run(name, options)
    rivals = {name: peer for name in backends if peers and (peer := peer_of(name, options))}
    with ExitStack() as stack:
        children, results = {}, {}
        for name in dict.fromkeys([*backends, *rivals.values()]):
            children[name] = stack.enter_context(Child("diagnostics.timed", name, size, settings))
            first = _receive(name, children[name])
            results[name] = Timing(name, first["seconds"], first["memory"])
        for job in jobs:
            # An untimed first run (repeat -1) sets the network up, or has a GPU record its graph.
            for repeat in range(-(job == "network" or bool({*backends} & {*ON_NVIDIA})), repeats):
                for name, child in children.items():
                    child.send(job)
                    seconds = _receive(name, child)["seconds"]
                    if repeat >= 0:
                        results[name].seconds[job].append(seconds)
    for name, peer in rivals.items():
        ours, theirs = results[name].seconds, results[peer].seconds
        results[name].speedup = {job: median(theirs[job]) / median(ours[job]) for job in jobs}
    return list(results.values())


def _receive(name: str, child: Child) -> dict[str, Any]:
    try:
        answer: dict[str, Any] = child.receive()
    except NoAnswerError as end:
        answer = {"error": " ".join([f"It {end}.", *end.lines[-1:]])}
    if "error" in answer:
        raise QuellError(f"Cannot time {name}. {answer['error']}")
    return answer
