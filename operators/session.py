"""What the features share and keep: one Runner, and state that lasts while a file is open."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import bpy

from ..denoise_core.options import Options

if TYPE_CHECKING:
    from ..denoise_core.filter.runner import Runner

State = TypeVar("State")

_runner: "Runner | None" = None
_lock = threading.Lock()
_states: dict[object, Any] = {}

last_summary = ""


def per_file(kind: Callable[[], State]) -> State:
    """Return the one instance of this class for the open .blend file.

    When the file is closed the instance is dropped, after a call to its `close` if it has one.
    """
    if kind not in _states:
        _states[kind] = kind()
    return _states[kind]


def runner(options: Options) -> "Runner":
    """Return a Runner for these options. The first call is slow; any thread may make it."""
    global _runner
    from ..denoise_core.filter.runner import Runner

    with _lock:
        found = _runner
        if found is None or not found.suits(options):
            release()
            found = _runner = Runner(options)
        return found


def summarise(runner: "Runner", seconds: float | None = None) -> str:
    """Say where a render was denoised and how long it took. The panel shows the latest."""
    global last_summary
    last_summary = f"Denoised with {runner.backend.name}"
    last_summary += f" in {seconds:.2f} s" if seconds else ""
    summary = f"{last_summary} ({runner.backend.hardware})"
    if bpy.app.background:
        print(f"Quell: {summary}", flush=True)
    return summary


def uses_a_card() -> bool:
    return _runner is not None and _runner.backend.is_on_a_card


def release() -> None:
    """Free the Runner's working memory, which Cycles may need. Weights stay loaded.

    Waiting would freeze the window, so this does nothing while another thread is using the Runner.
    That thread calls it when it has finished.
    """
    if _runner is not None:
        _runner.release(wait=False)


def reset() -> None:
    """Choose the back end afresh at the next denoise."""
    global _runner
    release()
    _runner = None


def _leave_file(*_: Any) -> None:
    while _states:
        if close := getattr(_states.popitem()[1], "close", None):
            close()


def _forget_summary(*_: Any) -> None:
    """Clear the summary, which describes the picture that the new render replaces."""
    global last_summary
    last_summary = ""


handlers = {"load_pre": _leave_file, "render_pre": _forget_summary}


def register() -> None:
    # Make Blender's own OpenImageIO importable, since Quell reads and writes files with it.
    bpy.utils.expose_bundled_modules()


def unregister() -> None:
    _leave_file()
    reset()
