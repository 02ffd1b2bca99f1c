"""Filling the slots in the window as the artist edits, on a thread and without tracing a ray."""

from contextlib import suppress
from typing import Any

from ...denoise_core.errors import Cancelled
from .. import session
from ..background import Job
from . import steps, upkeep
from .plan import Entry
from .window import compositor_areas

_running: tuple[steps.Step, Job] | None = None


def is_busy() -> bool:
    return _running is not None


def advance(scene: Any, *, edited: bool) -> None:
    """Take in a finished denoise, stop one that an edit has overtaken, and start the next.

    `scene` is None while no compositor is on show.
    """
    global _running
    if _running:
        step, job = _running
        if not job.done:
            _show_status(f"Quell Denoise node: {job.fraction:.0%}")
            if edited and scene and not _is_wanted(step, upkeep.review(scene)):
                job.cancel()
            return
        _running = None
        _show_status(None)
        with suppress(Cancelled):
            upkeep.conclude(step, job.result())
    if scene:
        _running = _start(scene)
    if not _running:
        session.release()


def stop() -> None:
    global _running
    if _running:
        job, _running = _running[1], None
        job.cancel()
        job.wait()
        _show_status(None)


def _start(scene: Any) -> tuple[steps.Step, Job] | None:
    if step := upkeep.next_step(scene):
        return step, Job(lambda monitor: steps.work(step, monitor.progress))
    return None


def _is_wanted(step: steps.Step, plan: list[Entry]) -> bool:
    return any(step.tasks.items() & entry.tasks.items() for entry in plan)


def _show_status(text: str | None) -> None:
    for _, area in compositor_areas():
        area.header_text_set(text)
