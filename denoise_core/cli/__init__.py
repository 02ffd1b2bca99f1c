"""The command line: arguments in, progress and messages out.

Each command is a module here with `add_arguments(parser)` and `run(arguments)`. Its docstring is
its help, and it imports what is heavy inside `run`.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import Cancelled, OptionError, QuellError, enough_memory

COMMANDS = ("denoise", "review", "inspect", "doctor", "bench", "oidn")
FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None, encoder: object = None) -> int:
    """Run one command and return its exit status. It never exits: Blender calls it too.

    `encoder` replaces PyAV for writing movies. Blender passes its own.
    """
    try:
        arguments = _parser().parse_args(_glue_ranges(sys.argv[1:] if argv is None else argv))
    except SystemExit as stop:
        return WRONG_USAGE if stop.code else 0
    arguments.encoder = encoder
    try:
        with enough_memory():
            status: int = arguments.run(arguments)
    except (KeyboardInterrupt, Cancelled):
        print("quell: interrupted", file=sys.stderr)
        return INTERRUPTED
    except (QuellError, OSError) as error:
        print(f"quell: error: {error}", file=sys.stderr)
        return WRONG_USAGE if isinstance(error, OptionError) else FAILED
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="quell", description="Denoise path-traced renders.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f".{name}", __package__)
        description = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            allow_abbrev=False,  # a new flag must not break a script that shortened an old one
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _glue_ranges(argv: Sequence[str]) -> list[str]:
    """Join `--frames -5-5` into `--frames=-5-5`, or argparse would take the range for a flag."""
    glued: list[str] = []
    for word in argv:
        if glued[-1:] == ["--frames"] and re.match(r"-\d", word):
            glued[-1] += f"={word}"
        else:
            glued.append(word)
    return glued
