"""Carrying out a plan, on this machine or on a farm."""

from collections.abc import Callable

from ..files.atomic import sweep
from ..filter.runner import Runner
from ..monitor import QUIET, Progress
from ..options import Options
from .jobs import Report
from .pipeline import denoise_shots
from .plan import Plan


def run_plan(
    plan: Plan,
    options: Options,
    progress: Progress = QUIET.progress,
    on_report: Callable[[Report], object] = lambda report: None,
    runner: Runner | None = None,
    scheduler: str | None = None,
) -> list[Report]:
    """A report for each file. One that fails does not stop the rest.

    `progress` rises once from 0 to 1, on the calling thread, and may raise `Cancelled`: what has
    been written by then stays. `on_report` is called for each file as it ends, from any thread.
    """
    reports: list[Report] = []
    total, highest = len(plan.wanted), 0.0

    def collect(report: Report) -> None:
        reports.append(report)
        on_report(report)

    def advance(files: float) -> None:
        nonlocal highest
        highest = max(highest, min(files / total, 0.99))  # the last file is yet to be written
        progress(highest)

    for report in plan.skipped:
        collect(report)
    if plan.shots and scheduler:
        from .farm import denoise_on_farm

        denoise_on_farm(scheduler, options, plan.shots, advance, collect)
    elif plan.shots:
        own = runner or Runner(options)
        try:
            if options.weights:
                own.network(options.weights)  # bad weights get one error, not one for each frame
            denoise_shots(own, options, plan.shots, advance, collect)
        finally:
            if own is not runner:
                own.release()
    sweep(report.target for report in reports if report.target and report.status != "failed")
    progress(1.0)
    return reports
