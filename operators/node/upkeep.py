"""The plan, together with how its tasks have fared so far. All of it runs on the main thread."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

from ...denoise_core.errors import QuellError
from . import inputs, slots, status, steps
from .group import all_slots, slots_of
from .plan import Entry, Task, make_plan, passes_of, tasks_in

_errors: dict[Task, str] = {}
"""These are not tried again until they change, or until `retry`."""
_warnings: dict[Task, Sequence[str]] = {}


def review(scene: Any) -> list[Entry]:
    """Plan afresh, drop what no node needs any more, and have each node say how it stands."""
    plan = make_plan(scene)
    _drop_all_but(tasks_in(plan))
    slots.sweep(all_slots())
    for entry in plan:
        for task in entry.tasks.values():
            entry.error = entry.error or _errors.get(task, "")
            entry.warnings += _warnings.get(task, ())
        for slot in slots_of(entry.node.node_tree):
            if entry.error or slots.path_of(slot) not in entry.tasks:
                slots.empty(slot)
        messages = [entry.error] if entry.error else entry.warnings
        status.show(entry.node, messages, denoised=not (entry.error or entry.skipped))
    return plan


def next_step(scene: Any, traced: Container[str] | None = None) -> steps.Step | None:
    """`traced` is as for `steps.due`. Tasks whose inputs cannot be had are marked as failed."""
    while True:
        plan = review(scene)
        sound = tasks_in(entry for entry in plan if not entry.error)
        tasks = [task for task in sound if not all(map(inputs.is_at_hand, task.passes))]
        try:
            if traced is None and inputs.take_from_render_result(passes_of(tasks)):
                plan = review(scene)
            due = steps.due(plan, traced)
            tasks = list(due.values())
            return steps.prepare(scene, due) if due else None
        except QuellError as error:
            _errors.update(dict.fromkeys(tasks, str(error)))


def conclude(step: steps.Step, outcome: steps.Outcome) -> None:
    inputs.keep(outcome.inputs)
    _warnings.update(dict.fromkeys(step.tasks.values(), outcome.warnings))
    with step.folder:
        if outcome.error:
            _errors.update(dict.fromkeys(step.tasks.values(), outcome.error))
        else:
            steps.publish(step)


def retry() -> None:
    _errors.clear()


def drop_all() -> None:
    _drop_all_but(())
    slots.sweep(())


def _drop_all_but(tasks: Iterable[Task]) -> None:
    kept = set(tasks)
    inputs.keep_only({source for task in kept for source in task.sources})
    for outcomes in (_errors, _warnings):
        for task in outcomes.keys() - kept:
            del outcomes[task]
