"""Flags made from the one list of options."""

import argparse

from ..options import OPTIONS, Group, Option, Options

_PLACEHOLDERS = {"integer": "N", "number": "X", "path": "FILE", "names": "NAMES"}
_ROLES = {
    "color": "The pass to denoise",
    "albedo": "The albedo pass, or none",
    "normal": "The normal pass, or none",
    "vector": "The motion pass, laid out as Blender's Vector, or none",
}


def add_option_flags(parser: argparse.ArgumentParser, *groups: Group) -> None:
    for group in groups:
        section = parser.add_argument_group(f"the {group}")
        for option in (option for option in OPTIONS.values() if option.group == group):
            flag = "--" + option.name.replace("_", "-")
            if option.kind == "switch":
                section.add_argument(
                    flag, action=argparse.BooleanOptionalAction, help=_help(option)
                )
            else:
                placeholder = _PLACEHOLDERS.get(option.kind) or "|".join(option.choices)
                section.add_argument(flag, metavar=placeholder, help=_help(option))


def options_from(arguments: argparse.Namespace) -> Options:
    """The options that the flags give, checked. The environment fills in those of the machine."""
    return Options.of(**{name: getattr(arguments, name, None) for name in OPTIONS})


def add_pass_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    section = parser.add_argument_group("the passes, where their names do not tell")
    for role, text in _ROLES.items():
        section.add_argument(f"--{role}", metavar="PASS", help=text)
    return section


def pass_names_from(arguments: argparse.Namespace) -> dict[str, str]:
    return {role: name for role in _ROLES if (name := getattr(arguments, role))}


def _help(option: Option) -> str:
    text = option.help
    if option.kind == "names":
        text += f": {option.expects} with commas"
    if option.default is not None:
        text += f" (default: {option.default})"
    if option.group == "machine":
        text += f" [{option.variable}]"
    return text.replace("%", "%%")
