"""The outcome of a back end's trial, and the record of those that have given a wrong picture."""

import sys
from contextlib import suppress

from ... import cache
from ...options import Options
from .. import ON_TRIAL, module_of
from ..protocol import FaultError, UnusableError
from . import probe


def examine(name: str, options: Options) -> tuple[str, float]:
    """What the back end runs on, and its seconds for one run of the large network at 1080p."""
    identity = module_of(name).identify(options)
    if not cache.recall("disqualified", _record(name, options)):
        settings = {key: getattr(options, key) for key in ("device", "threads", "instruction_set")}
        outcome = probe.ask((name, identity), "backends.trial.examination", name, settings)
        if outcome.state != probe.State.WRONG:
            hardware, seconds = outcome.unwrap()
            return hardware, seconds
        disqualify(name, options, outcome.value)
    problem = cache.recall("disqualified", _record(name, options))
    raise FaultError(
        f"{problem} Update the driver. It stays out of use until you run: quell doctor"
    )


def disqualify(name: str, options: Options, problem: str) -> None:
    """Keep a back end off this device until `pardon`, whatever is updated meanwhile."""
    cache.remember("disqualified", _record(name, options), problem)


def pardon(options: Options) -> None:
    """Have every back end tried afresh, even one that has given a wrong picture."""
    probe.forget()
    for name in ON_TRIAL:
        with suppress(UnusableError):
            cache.remember("disqualified", _record(name, options), None)


def _record(name: str, options: Options) -> tuple[str, str, str]:
    return name, module_of(name).identify(options)[0], sys.prefix
