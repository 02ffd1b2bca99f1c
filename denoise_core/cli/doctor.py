"""Say which back ends work here, and for the others why not and what to do.

The GPU back ends are tried afresh. The exit status is 1 if nothing that --backend allows works, or
if --gpu-report finds no GPU or a fault.
"""

import argparse
import textwrap
import time
from collections.abc import Callable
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
        "to this text file. From then on, auto takes the faster of those that pass",
    )
    add_option_flags(parser, "machine")


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    if arguments.gpu_report is None:
        return 0 if _say_choice(options, _say_verdicts(options, print), print) else 1
    with arguments.gpu_report.open("w", encoding="utf-8") as file:

        def say(text: str) -> None:
            print(text, file=file, flush=True)
            print(text, flush=True)

        return 0 if _report(options, say) else 1


def _report(options: Options, say: Callable[[str], None]) -> bool:
    from ..backends import ON_GPU, preference
    from ..gpu_report.check import Mark
    from ..gpu_report.report import FAULTS, report

    started = time.monotonic()
    usable = _say_verdicts(options, say)
    backends = [name for name in ON_GPU if name in usable and name in preference(options)]
    if not backends:
        say("\nThere is no GPU back end to test.")
        return False
    marks = report(backends, options.device, say, started)
    _say_choice(options, usable - {name for name in marks if Mark.WRONG in marks[name]}, say)
    return all(map(FAULTS.isdisjoint, marks.values()))


def _say_verdicts(options: Options, say: Callable[[str], None]) -> set[str]:
    """Returns the usable back ends."""
    from ..backends import verdicts

    found = verdicts(options)
    for verdict in found:
        head = f"{verdict.name:<11}{'usable' if verdict.usable else 'unusable':<10}"
        say(head + ("\n" + " " * len(head)).join(textwrap.wrap(verdict.text, _TEXT_WIDTH)))
    return {verdict.name for verdict in found if verdict.usable}


def _say_choice(options: Options, usable: set[str], say: Callable[[str], None]) -> bool:
    """Returns whether there is one."""
    from ..backends import preference

    chosen = next((name for name in preference(options) if name in usable), None)
    say(f"\nWith backend={options.backend}, Quell {f'uses {chosen}' if chosen else 'cannot run'}.")
    return chosen is not None
