"""Say which back ends work here and how fast, and for the others why not and what to do.

All are tried afresh, even one that has given a wrong picture. The exit status is 1 if nothing that
--backend allows works, or if --gpu-report finds no GPU or a fault.
"""

import argparse
import textwrap
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..options import Options
from .flags import add_option_flags, options_from

_TEXT_WIDTH = 78


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpu-report",
        type=Path,
        metavar="FILE",
        help="also test and time the GPU back ends, for up to ten minutes, and write the results "
        "to this text file",
    )
    add_option_flags(parser, "machine")


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    if arguments.gpu_report is None:
        _say_verdicts(options, print)
        return 0 if _say_choice(options, print) else 1
    with arguments.gpu_report.open("w", encoding="utf-8") as file:

        def say(text: str) -> None:
            print(text, file=file, flush=True)
            print(text, flush=True)

        return 0 if _report(options, say) else 1


def _report(options: Options, say: Callable[[str], None]) -> bool:
    from ..backends import ON_TRIAL
    from ..backends.devices import list_devices
    from ..diagnostics.gpu_report.report import FAULTS, report

    started, options = time.monotonic(), replace(options, device=options.device or 0)
    usable, number = _say_verdicts(options, say), options.device or 0
    backends = [name for name in ON_TRIAL if name in usable and options.backend in ("auto", name)]
    if not (backends and list_devices()[number].is_gpu):
        say("\nThere is no GPU back end to test.")
        return False
    marks = report(backends, number, say, started)
    _say_choice(options, say)
    return all(map(FAULTS.isdisjoint, marks.values()))


def _say_verdicts(options: Options, say: Callable[[str], None]) -> set[str]:
    """Returns the usable back ends."""
    from ..backends.choice import fastest_first, verdicts
    from ..backends.devices import list_devices
    from ..backends.trial.verdicts import pardon

    pardon(options)
    found = verdicts(options)
    for verdict in found:
        head = f"{verdict.name:<11}{'usable' if verdict.usable else 'unusable':<10}"
        say(head + ("\n" + " " * len(head)).join(textwrap.wrap(verdict.text, _TEXT_WIDTH)))
    if devices := list_devices():
        say("\nDevices, by their numbers for --device:")
    for number, device in enumerate(devices):
        say(f"  {number}  {device.name}")
    say("\nFastest first, for one run of the large network at 1080p:")
    for verdict in fastest_first(found):
        if verdict.seconds:
            say(f"  {verdict.name:<9}{1e3 * verdict.seconds:6.0f} ms")
    return {verdict.name for verdict in found if verdict.usable}


def _say_choice(options: Options, say: Callable[[str], None]) -> bool:
    """Returns whether there is one."""
    from ..backends.choice import chosen

    name = chosen(options)
    say(f"\nWith backend={options.backend}, Quell {f'uses {name}' if name else 'cannot run'}.")
    return name is not None
