"""Say which back ends work here, and for the others why not and what to do.

The GPU back ends are tried afresh. The exit status is 1 if nothing that --backend allows works.
"""

import argparse
import textwrap

from .flags import add_option_flags, options_from

_TEXT_WIDTH = 78


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option_flags(parser, "machine")


def run(arguments: argparse.Namespace) -> int:
    from ..backends import preference, verdicts

    options = options_from(arguments)
    found = verdicts(options)
    for verdict in found:
        head = f"{verdict.name:<11}{'usable' if verdict.usable else 'unusable':<10}"
        print(head + ("\n" + " " * len(head)).join(textwrap.wrap(verdict.text, _TEXT_WIDTH)))
    usable = {verdict.name for verdict in found if verdict.usable}
    chosen = next((name for name in preference(options) if name in usable), None)
    outcome = f"uses {chosen}" if chosen else "cannot run"
    print(f"\nWith backend={options.backend}, Quell {outcome}.")
    return 0 if chosen else 1
