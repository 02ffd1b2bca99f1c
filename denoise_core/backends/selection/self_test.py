"""Whether a back end can be trusted with this process, and how fast it is. A child finds out."""

import math
import sys
from contextlib import suppress
from functools import partial
from timeit import repeat
from typing import Any

from ... import cache
from ...options import Options
from .. import EXTERNAL, module_of
from ..protocol import Backend, FaultError, UnusableError
from ..reference import Reference
from . import probe
from .harness import compare, run_variant

VARIANT = "rt_hdr_calb_cnrm_large"
"""What the default options run, so that whatever the self-test compiles is of use afterwards."""

CHECKED_SIZE, TIMED_SIZES = (27, 45), ((270, 480), (1080, 1920))
# A run this long is mostly the network, so the time for a whole frame follows from its size.
_LONG_ENOUGH_SECONDS = 0.05


def run(name: str, options: Options) -> tuple[str, float]:
    """What the back end runs on, and its seconds for one run of the large network at 1080p."""
    problem = cache.recall("disqualified", _record(name, options))
    if not problem:
        identity = name, module_of(name).identify(options)
        settings = {key: getattr(options, key) for key in ("device", "threads", "instruction_set")}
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
    for name in EXTERNAL:
        with suppress(UnusableError):
            cache.remember("disqualified", _record(name, options), None)


def _record(name: str, options: Options) -> tuple[str, str, str]:
    return name, module_of(name).identify(options)[0], sys.prefix


def main(name: str, settings: dict[str, Any]) -> None:
    probe.reply(lambda: measure(module_of(name).create(Options(**settings))))


def measure(backend: Backend) -> tuple[str, float | None]:
    """What `run` returns; or what is wrong with the picture, and no time."""
    expected = run_variant(Reference(), VARIANT, CHECKED_SIZE)
    for _ in ("direct", "as a GPU replays it"):
        agrees, figures = compare((run_variant(backend, VARIANT, CHECKED_SIZE), expected))
        if not agrees:
            return f"Its picture differs from the CPU's ({figures}).", None
    for size in TIMED_SIZES:
        # From main memory to main memory. The best run counts, since the first sets up.
        seconds = min(repeat(partial(run_variant, backend, VARIANT, size), number=1, repeat=3))
        if seconds > _LONG_ENOUGH_SECONDS:
            break
    return backend.hardware, seconds * math.prod(TIMED_SIZES[-1]) / math.prod(size)
