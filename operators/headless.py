"""The exit status of a Blender that runs without a window."""

import atexit
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

import bpy

_failures: set[str] = set()


def fail_the_run(unless_caught: str = "") -> None:
    """Make `blender -b` exit with 1, which by itself it does not when a `--python` script fails.

    `unless_caught` is the text of an exception that a script is about to get, and may deal with.
    A program that imports `bpy` as a module decides its own status.
    """
    if bpy.app.background and not bpy.app.module:
        _failures.add(unless_caught)
        atexit.unregister(_exit_if_failed)
        atexit.register(_exit_if_failed)
        if not getattr(sys.excepthook, "notes_failures", False):
            sys.excepthook = _noting_failures(sys.excepthook)


def _noting_failures(hook: Callable[..., Any]) -> Callable[..., Any]:
    def note(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        told = "".join(traceback.format_exception(error))  # This includes the chained errors.
        if any(text in told for text in _failures):
            _failures.add("")
        hook(kind, error, trace)

    note.notes_failures = True  # type: ignore[attr-defined]
    return note


def _exit_if_failed() -> None:
    if "" in _failures:
        print("Quell: exiting with status 1 because denoising failed.", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(1)
