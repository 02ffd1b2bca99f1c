"""Entrants take turns, so that whatever else the machine does weighs on all of them alike."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from ..backends import ON_NVIDIA, ON_TRIAL
from ..backends.child import Child, NoAnswerError
from ..backends.oidn.api import DeviceType
from ..backends.oidn.survey import chosen_device, require_library
from ..backends.protocol import UnusableError
from ..errors import QuellError
from ..options import Options

JOBS = ("arrays", "network")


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


def peer_of(backend: str, options: Options) -> str | None:
    """The entrant that is OIDN itself on the same device, if it runs there."""
    try:
        if backend in ON_TRIAL:
            number = (options.device or 0) if backend in ON_NVIDIA else options.device
            return f"oidn-{DeviceType(chosen_device(number).type).name.lower()}"
        require_library()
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
) -> list[Result]:
    """Time the back ends, and OIDN beside them if it is installed. The first run is the warm-up."""
    options = Options(**settings)
    rivals = {name: peer for name in backends if peers and (peer := peer_of(name, options))}
    with ExitStack() as stack:
        children, results = {}, {}
        for name in dict.fromkeys([*backends, *rivals.values()]):
            children[name] = stack.enter_context(Child("diagnostics.entrant", name, size, settings))
            first = _receive(name, children[name])
            results[name] = Result(name, first["seconds"], first["memory"])
        for job in jobs:
            # A first turn sets the network up, or has a GPU record its graph.
            for turn in range(-(job == "network" or bool({*backends} & {*ON_NVIDIA})), repeats):
                for name, child in children.items():
                    child.send(job)
                    seconds = _receive(name, child)["seconds"]
                    if turn >= 0:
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
