"""Report which back ends work here and how fast, and how to fix those that do not.

All are tested afresh, even one that has given a wrong picture. The exit status is 1 if no back end
that --backend allows works, or if --gpu-report finds no GPU or a fault.
"""

import argparse
import textwrap
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..options import OPTIONS, Options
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
    parser.add_argument(
        "--quality",
        type=str.lower,
        choices=OPTIONS["quality"].choices,
        help="test and rank them with its network (default: high)",
    )
    add_option_flags(parser, "machine")


def run(arguments: argparse.Namespace) -> int:
    from ..backends.selection import self_test

    options = options_from(arguments)
    self_test.reset(options)
    if arguments.gpu_report is None:
        _say_statuses(options, print)
        return 0 if _say_choice(options, print) else 1
    with arguments.gpu_report.open("w", encoding="utf-8") as file:

        def say(text: str) -> None:
            print(text, file=file, flush=True)
            print(text, flush=True)

        return 0 if _report(options, say) else 1


def _report(options: Options, say: Callable[[str], None]) -> bool:
    from ..backends import EXTERNAL
    from ..backends.selection.choice import on_fastest_gpu
    from ..backends.selection.devices import list_devices, nvidia_gpus
    from ..diagnostics.gpu_report.report import report

    started = time.monotonic()
    number = (options if nvidia_gpus() else on_fastest_gpu(options)).device or 0
    options = replace(options, device=number)
    usable = _say_statuses(options, say)
    backends = [name for name in EXTERNAL if name in usable and options.backend in ("auto", name)]
    if not (backends and list_devices()[number].is_gpu):
        say("\nThere is no GPU back end to test.")
        return False
    passed = report(backends, number, say, started)
    _say_choice(options, say)
    return passed


def _say_statuses(options: Options, say: Callable[[str], None]) -> set[str]:
    """Print each back end's status, the devices and the speeds. Return the usable back ends."""
    from ..backends.selection import choice, devices

    found = choice.statuses(options)
    for status in found:
        head = f"{status.name:<11}{'usable' if status.usable else 'unusable':<10}"
        say(head + ("\n" + " " * len(head)).join(textwrap.wrap(status.text, _TEXT_WIDTH)))
    if listed := devices.list_devices():
        say("\nDevices, by their numbers for --device:")
    for number, device in enumerate(listed):
        say(f"  {number}  {device.name}")
    say(f"\nFastest first, for one run of the network of quality {options.quality} at 1080p:")
    for status in choice.fastest_first(found):
        if status.seconds:
            say(f"  {status.name:<9}{1e3 * status.seconds:6.0f} ms")
    return {status.name for status in found if status.usable}


def _say_choice(options: Options, say: Callable[[str], None]) -> bool:
    """Print which back end Quell would use, and return whether there is one."""
    from ..backends.selection.choice import chosen

    name = chosen(options)
    say(f"\nWith backend={options.backend}, Quell {f'uses {name}' if name else 'cannot run'}.")
    return name is not None
