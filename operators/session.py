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
    """The one object of this class. It goes with the file, after its `close` if it has one."""
    if kind not in _states:
        _states[kind] = kind()
    return _states[kind]


def runner(options: Options) -> "Runner":
    """The Runner for these options. The first call is slow; any thread may make it."""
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
    """Give back the working memory, which Cycles may need. Weights stay loaded.

    It never waits, or the window would freeze: whoever is using the Runner calls this in turn.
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
    """The summary speaks of the picture that the next render replaces."""
    global last_summary
    last_summary = ""


handlers = {"load_pre": _leave_file, "render_pre": _forget_summary}


def register() -> None:
    # Blender's own OpenImageIO reads and writes the files.
    bpy.utils.expose_bundled_modules()


def unregister() -> None:
    _leave_file()
    reset()
