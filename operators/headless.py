"""The exit status of a Blender that runs without a window."""

import atexit
import os
import sys

import bpy


def fail_the_run() -> None:
    """Make `blender -b` exit with 1, which by itself it does not when a `--python` script fails.

    A program that imports `bpy` as a module gets the exception, and decides its own status.
    """
    if bpy.app.background and not bpy.app.module:
        atexit.unregister(_exit_as_failed)
        atexit.register(_exit_as_failed)


def _exit_as_failed() -> None:
    print("Quell: exiting with status 1 because denoising failed.", file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(1)
