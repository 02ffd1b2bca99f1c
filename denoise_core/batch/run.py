"""Carrying out a plan, on this machine or on a farm."""

from collections.abc import Callable

from ..files.atomic import sweeping
from ..filter.runner import Runner
from ..monitor import QUIET, Progress
from ..options import Options
from .jobs import Report
from .pipeline import OnReport, denoise_shots
from .plan import Plan
from .steps import foresee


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

    for report in plan.settled:
        collect(report)
    targets = [job.target for job in plan.wanted] + [report.target for report in plan.settled]
    with sweeping(filter(None, targets)):
        if plan.shots and scheduler:
            from .farm import denoise_on_farm

            denoise_on_farm(scheduler, options, plan.shots, advance, collect)
        elif plan.shots:
            _run_here(plan, options, advance, collect, runner)
    progress(1.0)
    return reports


def rehearse(plan: Plan, options: Options, on_report: OnReport) -> list[Report]:
    """What `run_plan` would do. Nothing is written."""
    runner = Runner(options)
    jobs = [(job, len(shot.jobs)) for shot in plan.shots for job in shot.wanted]
    reports = [*plan.settled, *(foresee(job, options, runner, files) for job, files in jobs)]
    for report in reports:
        on_report(report)
    return reports


def _run_here(
    plan: Plan, options: Options, progress: Progress, on_report: OnReport, given: Runner | None
) -> None:
    runner = given or Runner(options)
    try:
        if options.weights:
            runner.network(options.weights)  # bad weights get one error, not one for each frame
        denoise_shots(runner, options, plan.shots, progress, on_report)
    finally:
        if runner is not given:
            runner.release()
