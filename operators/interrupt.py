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
        # The program's own handler may raise any exception, or none.
        except BaseException as error:
            hold(error)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def hold(error: BaseException) -> None:
    """Keep an exception for `raise_in_caller` to raise later."""
    _held.append(error.with_traceback(None))


def is_interrupted() -> bool:
    return bool(_held)


def is_cancelled(engine: RenderEngine) -> bool:
    """Whether the render was cancelled by Esc or Ctrl-C, in Blender or in the `bpy` module."""
    return is_interrupted() or bool(engine.test_break())


def raise_in_caller() -> None:
    """Have the held exception raised in the code that called Blender, as soon as that resumes.

    No exception gets out of a Blender callback, but one raised by a `sys.settrace` function lands
    in the Python frame that is being traced.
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
        # Trace opcodes, since the next line might be outside a `try` around the call.
        frame.f_trace, frame.f_trace_opcodes = trace, True
        sys.settrace(lambda *_: None)  # Python ends the tracing when `trace` raises.
