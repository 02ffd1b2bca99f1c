"""Denoise image files, folders and sequences.

An output is the input with the denoised passes replaced under their own names.
"""

import argparse
import sys

from .display import Display
from .flags import add_option_flags, add_pass_flags, options_from

_GUIDES = ("albedo", "normal")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="A file, a folder, a glob, or a sequence such as shot_####.exr or shot_%%04d.exr",
    )
    add("-o", "--output", help="A file, a pattern or a folder (default: denoised/ by the input)")
    add("--frames", metavar="RANGES", help="Write only these frames: 1-10,15 or 1..10 or 1-9x2")
    add("--recursive", action="store_true", help="Also take the folders inside a folder")
    add(
        "--resume", action="store_true", help="Redo only outputs that are missing, stale or damaged"
    )
    add("--overwrite", action="store_true", help="Also replace files that Quell did not write")
    add(
        "--drop",
        default="",
        metavar="NAMES",
        help="Passes to leave out, or guides, or noisy; with commas",
    )
    add("--view", metavar="NAME", help="The view transform for PNG and JPEG, such as AgX")
    add(
        "--dry-run", action="store_true", help="Only list what would be done, and the memory for it"
    )
    add("--in-place", action="store_true", help="Replace the inputs")
    add("--again", action="store_true", help="Also denoise files that Quell has denoised before")
    add("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler")
    add("--json", action="store_true", help="Print a line of JSON for each file")
    section = add_pass_flags(parser)
    for role in _GUIDES:
        section.add_argument(
            f"--{role}-file", metavar="FILE", help=f"A file or a sequence that holds the {role}"
        )
    add_option_flags(parser, "picture", "shot", "machine")


def run(arguments: argparse.Namespace) -> int:
    from ..batch.jobs import summary
    from ..files.image import limit_threads
    from ..shots import denoise_files

    limit_threads(options_from(arguments).thread_count)
    given = {
        name: value
        for name, value in vars(arguments).items()
        if name not in ("run", "json", "encoder")
    }
    with Display(as_json=arguments.json) as display:
        results = denoise_files(
            **given, progress=display.progress, on_result=display.report, on_warning=display.warn
        )
    print(summary([(each.input, each.status) for each in results]), file=sys.stderr)
    if backends := dict.fromkeys(each.backend for each in results if each.backend):
        print(f"Back end: {', '.join(backends)}", file=sys.stderr)
    if peak := max((each.peak_memory or 0 for each in results), default=0):
        print(f"Peak memory: about {peak} MB", file=sys.stderr)
    folders = {each.output.parent for each in results if each.output and each.status == "denoised"}
    if len(folders) == 1:
        print(f"Saved in {folders.pop().absolute()}", file=sys.stderr)
    return int(any(each.status == "failed" for each in results))
