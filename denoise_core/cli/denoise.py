"""Denoise image files, folders and sequences.

An output is the input with the denoised passes replaced under their own names.
"""

import argparse
import sys

from ..batch.arguments import ARGUMENTS
from ..batch.jobs import summary
from ..options import OPTIONS
from .display import Display
from .flags import add_option_flags, options_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="A file, a folder, a glob, or a sequence such as shot_####.exr or shot_%%04d.exr",
    )
    parser.add_argument("--json", action="store_true", help="Print a line of JSON for each file")
    add_option_flags(parser, "files", "roles", "picture", "shot", "machine")


def run(arguments: argparse.Namespace) -> int:
    from ..batch.execution import denoise_files
    from ..files.image import limit_threads

    limit_threads(options_from(arguments).thread_count)
    given = {name: getattr(arguments, name) for name in ("inputs", *ARGUMENTS, *OPTIONS)}
    with Display(as_json=arguments.json) as display:
        results = denoise_files(
            **given, progress=display.progress, on_result=display.report, on_warning=display.warn
        )
    print(summary(results), file=sys.stderr)
    if backends := dict.fromkeys(each.backend for each in results if each.backend):
        print(f"Back end: {', '.join(backends)}", file=sys.stderr)
    if peak := max((each.peak_memory or 0 for each in results), default=0):
        print(f"Peak memory: about {peak} MB", file=sys.stderr)
    folders = {each.output.parent for each in results if each.output and each.status == "denoised"}
    if len(folders) == 1:
        print(f"Saved in {folders.pop().absolute()}", file=sys.stderr)
    return int(any(each.status == "failed" for each in results))
