"""Filling the slots during a render, each as soon as its inputs exist."""

from collections.abc import Container
from functools import partial
from typing import Any

from ...denoise_core.errors import Cancelled, QuellError
from ...denoise_core.monitor import QUIET, Progress
from .. import session
from ..headless import fail_the_run
from ..render.rescue import fail_frame
from ..render.result import result_of
from . import after_edit, inputs, main_thread, status, steps, upkeep
from .aside import stop_render
from .plan import make_plan, passes_of, tasks_in


def prepare(scene: Any) -> None:
    main_thread.call(after_edit.stop)
    main_thread.call(lambda: make_plan(scene))


def before_tracing(scene: Any) -> bool:
    """A node that cannot be served stops the render here, before any work is at stake."""
    upkeep.retry()
    try:
        _serve(scene, (), QUIET.progress)
    except Exception as error:  # Blender would print it, and save the noisy frame.
        message = f"Quell stopped the render. {steps.explain(error)}"
        fail_the_run()
        main_thread.call(lambda: stop_render(message))
        return False
    return True


def after_tracing(scene: Any, traced: Container[str], latest: Any, engine: Any) -> None:
    """The engine has just traced `latest`, which the compositor of `scene` may read."""

    def progress(fraction: float) -> None:
        engine.update_stats("", f"Quell Denoise node: {fraction:.0%}")
        if engine.test_break():
            raise Cancelled

    try:
        wanted = main_thread.call(lambda: passes_of(tasks_in(upkeep.review(scene))))
        inputs.take(latest, result_of(engine), wanted)
        _serve(scene, traced, progress)
    except Cancelled as request:
        request.__traceback__ = None  # Blender knows, and saves nothing.
    except Exception as error:
        fail_frame(engine, latest, QuellError(steps.explain(error)))


def _serve(scene: Any, traced: Container[str], progress: Progress) -> None:
    def next_step() -> steps.Step | None:
        step = upkeep.next_step(scene, traced)
        for entry in upkeep.review(scene):
            if entry.error:
                raise QuellError(status.about(entry.node, entry.error))
        return step

    try:
        while step := main_thread.call(next_step):
            outcome = steps.work(step, progress)
            main_thread.call(partial(upkeep.conclude, step, outcome))
    finally:
        session.release()
