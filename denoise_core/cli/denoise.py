"""Denoise image files, folders and sequences.

An output is the input with the denoised passes replaced under their own names.
"""

import argparse
import sys

from ..batch.jobs import summary
from ..batch.plan import Request, plan_shots
from .display import Display
from .flags import add_option_flags, add_pass_flags, options_from, pass_names_from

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
    add("--skip-existing", action="store_true", help="Resume: leave outputs that exist alone")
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
    options = options_from(arguments)
    files = {role: getattr(arguments, f"{role}_file") for role in _GUIDES}
    request = Request(
        arguments.inputs,
        arguments.output,
        arguments.frames,
        arguments.skip_existing,
        arguments.in_place,
        arguments.again,
        pass_names_from(arguments),
        {role: text for role, text in files.items() if text is not None},
    )
    plan = plan_shots(request, options)

    from ..batch.run import run_plan
    from ..files.image import limit_threads

    limit_threads(options.thread_count)
    with Display(len(plan), as_json=arguments.json) as display:
        for warning in plan.warnings:
            display.warn(warning)
        reports = run_plan(
            plan, options, display.progress, display.report, scheduler=arguments.scheduler
        )
    print(summary(reports), file=sys.stderr)
    if backends := dict.fromkeys(report.backend for report in reports if report.backend):
        print(f"Back end: {', '.join(backends)}", file=sys.stderr)
    folders = {report.target.parent for report in reports if report.target and report.passes}
    if len(folders) == 1:
        print(f"Saved in {folders.pop().absolute()}", file=sys.stderr)
    return int(any(report.status == "failed" for report in reports))
