"""Operators that work on a thread, with progress and Esc. Called from a script, they block."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Context, Event, Operator

from ..denoise_core.errors import Cancelled, QuellError
from .headless import fail_the_run
from .interrupt import hold, raise_in_caller

if TYPE_CHECKING:
    from ..denoise_core.monitor import Monitor

Work = Callable[["Monitor"], Any]
"""A function to run on a thread, where it must not touch Blender's data.

Reporting progress to its monitor raises `Cancelled` once the user has cancelled.
"""


class BackgroundTask:
    """Runs work on a thread of its own, which starts at once."""

    def __init__(self, work: Work) -> None:
        self.fraction = 0.0
        self.warnings: list[str] = []
        self._cancelled = False
        self._result: Any = None
        self._error: Exception | None = None
        # A daemon, so that Blender can quit while work that cannot be stopped goes on.
        self._thread = threading.Thread(target=self._run, args=(work,), name="Quell", daemon=True)
        self._thread.start()

    @property
    def done(self) -> bool:
        return not self._thread.is_alive()

    def cancel(self) -> None:
        self._cancelled = True

    def wait(self) -> None:
        self._thread.join()

    def result(self) -> Any:
        """Wait for the work, then return what it returned or raise what it raised."""
        self.wait()
        if self._error:
            raise self._error
        return self._result

    def _run(self, work: Work) -> None:
        from ..denoise_core.monitor import Monitor

        try:
            self._result = work(Monitor(self._progress, self.warnings.append))
        except Exception as error:
            self._error = error

    def _progress(self, fraction: float) -> None:
        self.fraction = fraction
        if self._cancelled:
            raise Cancelled


running: dict[str, BackgroundTask] = {}
"""The running tasks by their operator's class name, for panels that draw progress."""


class BackgroundOperator(Operator):
    """An operator that works on a thread. Subclasses supply `prepare` and `conclude`.

    A `QuellError` becomes an error report.
    """

    def prepare(self, context: Context) -> Work:
        """Read from Blender all that the work needs, and return the work."""
        raise NotImplementedError

    def conclude(self, context: Context, result: Any) -> str:
        """Hand the work's result to Blender, and say in a sentence what was done."""
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("It is running already")
        return cls.__name__ not in running

    def execute(self, context: Context) -> set[Any]:
        from ..denoise_core.monitor import Monitor

        monitor = Monitor(warn=lambda warning: self.report({"WARNING"}, warning))
        return self._finish(context, lambda: self.prepare(context)(monitor))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        return self.start(context)

    def start(self, context: Any) -> set[Any]:
        """Begin the work in the background."""
        try:
            self._task = running[type(self).__name__] = BackgroundTask(self.prepare(context))
        except QuellError as error:
            return fail(self, error)
        self._status = ""
        self._timer = context.window_manager.event_timer_add(0.1, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type == "ESC" and event.value == "PRESS":
            self._task.cancel()
            return {"RUNNING_MODAL"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        if not self._task.done:
            status = f"{self.bl_label}: {self._task.fraction:.0%}. Press Esc to stop"
            if status != self._status:
                self._status = status
                _show(context, status)
            return {"PASS_THROUGH"}
        self.cancel(context)
        for warning in self._task.warnings:
            self.report({"WARNING"}, warning)
        return self._finish(context, self._task.result)

    def cancel(self, context: Any) -> None:
        """Stop the task, wait for it, and remove its timer and status text.

        Blender also calls this when a dialog is dismissed, a window closes or a file is loaded.
        """
        if not hasattr(self, "_task"):
            return
        self._task.cancel()
        self._task.wait()
        running.pop(type(self).__name__, None)
        context.window_manager.event_timer_remove(self._timer)
        _show(context, None)

    def _finish(self, context: Context, result: Callable[[], Any]) -> set[Any]:
        try:
            self.report({"INFO"}, self.conclude(context, result()))
        except (QuellError, KeyboardInterrupt) as error:
            return fail(self, error)
        return {"FINISHED"}


def fail(operator: Operator, error: QuellError | KeyboardInterrupt) -> set[Any]:
    """Report an error and cancel the operator. A calling script gets a `RuntimeError`."""
    # If it were raised here, Blender would turn Ctrl-C into a `RuntimeError` too.
    if isinstance(error, KeyboardInterrupt):
        hold(error)
        raise_in_caller()
        return {"CANCELLED"}
    is_error = not isinstance(error, Cancelled)
    fail_the_run(unless_caught=str(error) if is_error else "")
    operator.report({"ERROR" if is_error else "WARNING"}, str(error))
    return {"CANCELLED"}


def redraw(*kinds: str) -> None:
    """Redraw every editor of these types."""
    for manager in bpy.data.window_managers:
        for area in (area for window in manager.windows for area in window.screen.areas):
            if area.type in kinds:
                area.tag_redraw()


def _show(context: Any, status: str | None) -> None:
    if context.workspace:
        context.workspace.status_text_set(status)
    redraw("PROPERTIES", "IMAGE_EDITOR", "PREFERENCES")


def unregister() -> None:
    for task in running.values():
        task.cancel()
        task.wait()
    running.clear()
