"""Running code on the main thread, the only one that may change what the window is drawing."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

import bpy

from ..denoise_core.errors import QuellError

PATIENCE = 60
"""The seconds to wait for the main thread, which may be waiting for the caller as Blender quits."""

_BUSY_TICK, _IDLE_TICK = 0.02, 0.25

Result = TypeVar("Result")

_requests: SimpleQueue[tuple[Callable[[], Any], Any]] = SimpleQueue()


def call(function: Callable[[], Result]) -> Result:
    # Importing this at the top would slow down enabling the add-on.
    from concurrent.futures import Future, wait

    if threading.current_thread() is threading.main_thread():
        return function()
    future: Future[Result] = Future()
    _requests.put((function, future))
    if not wait([future], PATIENCE).done and future.cancel():
        raise QuellError("Blender's window did not respond. Render again while it is idle.")
    return future.result()


def _answer() -> float:
    while not _requests.empty():
        function, future = _requests.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
    return _BUSY_TICK if bpy.app.is_job_running("RENDER") else _IDLE_TICK  # type: ignore[func-returns-value]


def register() -> None:
    bpy.app.timers.register(_answer, persistent=True)


def unregister() -> None:
    bpy.app.timers.unregister(_answer)
