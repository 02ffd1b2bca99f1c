"""Planning shots and carrying them out: on this machine, on a farm, or as a dry run."""

import os
from collections.abc import Callable, Iterable

from ..files.atomic import removing_stale_partials
from ..filter.runner import Runner
from ..monitor import QUIET, Monitor, Progress
from ..options import Options
from .arguments import ShotArguments
from .farm import denoise_on_farm
from .jobs import FileResult, OnResult
from .per_file import dry_run_result
from .plan import plan_shots
from .streaming import denoise_shots

PathLike = str | os.PathLike[str]


def denoise_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    progress: Progress | None = None,
    on_result: OnResult | None = None,
    on_warning: Callable[[str], object] = QUIET.warn,
    **keywords: object,
) -> list[FileResult]:
    """Denoise files, folders and sequences, and return a result for each file.

    A file that fails does not raise: its result has the status "failed". Each flag of `quell
    denoise` is a keyword, spelt with underscores.
    """
    arguments = ShotArguments.of(inputs, output=output, **keywords)
    return execute(arguments, Monitor(progress or QUIET.progress, on_warning), on_result)


def execute(
    arguments: ShotArguments,
    monitor: Monitor,
    on_result: OnResult | None = None,
    runner_for: Callable[[Options], Runner] = Runner,
) -> list[FileResult]:
    """Plan and denoise the shots, and return each file's result. A failure stops no other file.

    Progress rises once from 0 to 1, on the calling thread, and may raise `Cancelled`: what has been
    written by then stays. `on_result` is called for each file as it ends, from any thread.
    """
    plan, options = plan_shots(arguments, monitor.progress), arguments.options
    results: list[FileResult] = []
    total, highest = len(plan.wanted), 0.0

    def collect(result: FileResult) -> None:
        results.append(result)
        if on_result:
            on_result(result)

    def advance(files: float) -> None:
        nonlocal highest
        highest = max(highest, min(files / total, 0.99))  # the last file is yet to be written
        monitor.progress(highest)

    for warning in plan.warnings:
        monitor.warn(warning)
    for result in plan.known_results:
        collect(result)
    if arguments.dry_run:
        runner = runner_for(options)
        for shot in plan.shots:
            for job in shot.wanted:
                collect(dry_run_result(job, shot, runner))
        return results
    targets = [job.target for job in plan.wanted] + [result.output for result in plan.known_results]
    with removing_stale_partials(filter(None, targets)):
        if plan.shots and arguments.scheduler:
            denoise_on_farm(arguments.scheduler, plan.shots, advance, collect)
        elif plan.shots:
            runner = runner_for(options)
            try:
                if options.weights:  # Load them now, so that bad weights give only one error.
                    runner.network(options.weights)
                denoise_shots(runner, plan.shots, advance, collect)
            finally:
                # Do not wait for another thread that shares the runner: it will release it itself.
                runner.release(wait=False)
    monitor.progress(1.0)
    return results
