"""Ctrl-C in a program that has imported `bpy` as a module.

Python raises `KeyboardInterrupt` in whatever runs next. During a render that is one of Blender's
callbacks, and Blender would print it, go on, and save whatever is in the result. So it is held
back, the render stops at a safe point, and the program gets it when the render's call returns.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import bpy
from bpy.types import RenderEngine

_held: list[BaseException] = []


@contextmanager
def holding_interrupts() -> Iterator[None]:
    handler, is_main = (
        signal.getsignal(signal.SIGINT),
        threading.current_thread() is threading.main_thread(),
    )
    if not (bpy.app.module and is_main and callable(handler)):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as error:  # The program's own handler may raise another, or none.
            hold(error)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def hold(error: BaseException) -> None:
    """Until `raise_in_caller`."""
    _held.append(error.with_traceback(None))


def is_interrupted() -> bool:
    return bool(_held)


def is_cancelled(engine: RenderEngine) -> bool:
    """By Esc, or by Ctrl-C in either kind of Blender."""
    return is_interrupted() or bool(engine.test_break())


def raise_in_caller() -> None:
    """Have what is held raised in the code that called Blender, as soon as that goes on.

    No exception gets out of a callback, but one from a trace function lands in the frame traced.
    """
    if not _held:
        return
    error, frame = _held[0], sys._getframe().f_back
    _held.clear()
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame = frame.f_back

    def trace(*_: object) -> None:
        raise error from None

    if frame:
        # The next line might be outside of a `try` that is around the call.
        frame.f_trace, frame.f_trace_opcodes = trace, True
        sys.settrace(lambda *_: None)  # Python ends the tracing when `trace` raises.
