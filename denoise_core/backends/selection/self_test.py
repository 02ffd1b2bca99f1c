"""The self-test: a child process checks that a back end is safe to use, and times it."""

import math
import sys
import time
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from ... import cache
from ...network.catalogue import sized
from ...options import Options
from .. import EXTERNAL, module_of
from ..protocol import Backend, FaultError, UnusableError
from . import probe
from .devices import list_devices
from .harness import compare, far_corner, run_variant

FAMILY = "rt_hdr_calb_cnrm"
"""The family of networks that is tested. It is the default one, so that whatever the self-test
compiles is of use afterwards."""

CHECKED_SIZE, TIMED_SIZES = (27, 45), ((270, 480), (1080, 1920))
# A run this long is mostly the network, so the time for a whole frame follows from its size.
_LONG_ENOUGH_SECONDS = 0.05
_SETTINGS = ("quality", "device", "threads", "instruction_set")


def run(name: str, options: Options) -> tuple[str, float]:
    """Test a back end, or recall its result. Return its hardware, and its seconds at 1080p.

    The time is for one run of the quality's network. A failure raises `UnusableError`.
    """
    problem = cache.recall("disqualified", _record(name, options))
    if not problem:
        identity = name, sized(FAMILY, options.quality), module_of(name).identify(options)
        settings = {key: getattr(options, key) for key in _SETTINGS}
        text, seconds = probe.ask(identity, "backends.selection.self_test", name, settings)
        if seconds is not None:
            return text, seconds
        disqualify(name, options, problem := text)
    raise FaultError(
        f"{problem} Update the driver. It stays out of use until you run: quell doctor"
    )


def disqualify(name: str, options: Options, problem: str) -> None:
    """Keep a back end off this device until `reset`, whatever is updated meanwhile."""
    cache.remember("disqualified", _record(name, options), problem)


def reset(options: Options) -> None:
    """Have every back end tested afresh, even one that has given a wrong picture."""
    probe.forget()
    numbers = range(len(list_devices())) if options.device is None else [options.device]
    for name, number in product(EXTERNAL, numbers):
        with suppress(UnusableError):
            cache.remember("disqualified", _record(name, replace(options, device=number)), None)


def _record(name: str, options: Options) -> tuple[str, str, str]:
    return name, module_of(name).identify(options)[0], sys.prefix


def main(name: str, settings: dict[str, Any]) -> None:
    options = Options(**settings)
    probe.reply(lambda: measure(module_of(name).create(options), sized(FAMILY, options.quality)))


def measure(backend: Backend, variant: str) -> tuple[str, float | None]:
    """Check and time a back end in this process, and return its hardware and seconds at 1080p.

    If a picture is wrong, return the problem in words and None instead.
    """
    for size in (CHECKED_SIZE, *TIMED_SIZES):
        # Each size runs several times, since a GPU does the first run directly and replays the
        # others. External back ends are checked at every size, since a library may take other code
        # at another size, whereas Quell's own kernel does not.
        is_checked = size == CHECKED_SIZE or backend.name in EXTERNAL
        corner, times = far_corner(variant, size) if is_checked else None, []
        for _ in range(2 if size == CHECKED_SIZE else 3):
            start = time.perf_counter()
            picture = run_variant(backend, variant, size)  # from main memory to main memory
            times.append(time.perf_counter() - start)
            if corner is not None:
                agrees, figures = compare((picture[-len(corner) :, -corner.shape[1] :], corner))
                if not agrees:
                    return f"Its picture differs from the CPU's ({figures}).", None
        if size != CHECKED_SIZE and min(times) > _LONG_ENOUGH_SECONDS:
            break
    return backend.hardware, min(times) * math.prod(TIMED_SIZES[-1]) / math.prod(size)
