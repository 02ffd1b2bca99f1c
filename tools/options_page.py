"""Writes docs/options.md from the list of options: `python -m tools.options_page`."""

from pathlib import Path

from denoise_core.options import OPTIONS, Option

PAGE = Path(__file__).resolve().parents[1] / "docs" / "options.md"

_INTRODUCTION = """\
# Options

Each option is a keyword in Python (`max_memory=500`) and a flag with hyphens (`--max-memory 500`).
A true-or-false flag has a `--no-` form. The default comes first.

<!-- Written by `python -m tools.options_page` from denoise_core/options.py. -->
"""
_GROUPS = {
    "picture": "In Blender, those that an artist needs are saved with the scene as `scene.quell`.",
    "shot": "These apply to files and renders, not to single arrays. Blender saves them likewise.",
    "machine": "These are never saved in a `.blend`. Where one is not given, it comes from the "
    "environment\nvariable of its name: `QUELL_BACKEND`, `QUELL_MAX_MEMORY` and so on.",
}


def _row(option: Option) -> str:
    values = [f"`{name}`: {meaning}" for name, meaning in option.choices.items()]
    if option.kind == "names":
        values.append(
            "or a list of names, which may include `all`; with commas on the command line"
        )
    elif not values:
        default = "unset" if option.default is None else f"{option.default:g}"
        values = [f"{default}; {option.expects}"]
    return f"| `{option.name}` | {option.help} | {'<br>'.join(values)} |\n"


def options_page() -> str:
    page = _INTRODUCTION
    for group, remark in _GROUPS.items():
        page += (
            f"\n## The {group}\n\n{remark}\n\n| Option | Meaning | Values |\n| --- | --- | --- |\n"
        )
        page += "".join(_row(option) for option in OPTIONS.values() if option.group == group)
    return page


if __name__ == "__main__":
    PAGE.write_text(options_page(), encoding="utf-8", newline="\n")
