"""Flags made from the declared options and arguments."""

import argparse
from typing import Any

from ..batch.arguments import ARGUMENTS
from ..options import OPTIONS, Group, Option, Options

_PLACEHOLDERS = {"integer": "N", "number": "X", "path": "FILE", "names": "NAMES"}
_TITLES = {"roles": "the passes, where their names do not tell"}
_SHORT = {"output": ["-o"]}


def add_option_flags(parser: argparse.ArgumentParser, *groups: Group) -> None:
    for group in groups:
        section = parser.add_argument_group(_TITLES.get(group, f"the {group}"))
        for name, option in (ARGUMENTS | OPTIONS).items():
            if option.group == group:
                flags = *_SHORT.get(name, ()), "--" + name.replace("_", "-")
                section.add_argument(*flags, help=_help(option), **_form(option))


def options_from(arguments: argparse.Namespace) -> Options:
    """Return the checked options that the flags give, with machine options from `QUELL_*` too."""
    return Options.of(**{name: getattr(arguments, name, None) for name in OPTIONS})


def _form(option: Option) -> dict[str, Any]:
    if option.kind == "switch":
        can_be_unset = option.default is None
        return {"action": argparse.BooleanOptionalAction if can_be_unset else "store_true"}
    usual = _PLACEHOLDERS.get(option.kind) or "|".join(option.choices)
    return {"metavar": option.placeholder or usual}


def _help(option: Option) -> str:
    text = option.help
    if option.kind == "names":
        text += f": {option.expects} with commas"
    if option.default is not None and option.kind != "switch":
        text += f" (default: {option.default})"
    if option.group == "machine":
        text += f" [{option.variable}]"
    return text.replace("%", "%%")
