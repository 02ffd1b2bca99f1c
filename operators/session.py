"""The one Runner that renders, nodes and bakes share, so that weights and plans are made once."""

import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy

from ..denoise_core.options import Options

if TYPE_CHECKING:
    from ..denoise_core.filter.runner import Runner

_runner: "Runner | None" = None
_lock = threading.Lock()

last_summary = ""


def options(scene: Any = None, /, **given: Any) -> Options:
    """The given options, with the machine options from the preferences and the environment."""
    from ..ui.preferences import machine_options

    chosen = Options.of(**machine_options() | given)
    limit = thread_limit(scene or bpy.context.scene)
    return replace(chosen, threads=limit) if limit and limit < chosen.thread_count else chosen


def thread_limit(scene: Any) -> int | None:
    """From Performance > Threads, which also shows Blender's `-t`."""
    return scene.render.threads if scene.render.threads_mode == "FIXED" else None


def runner(options: Options) -> "Runner":
    """The Runner for these machine options. The first call is slow; any thread may make it."""
    global _runner
    from ..denoise_core.filter.runner import Runner

    with _lock:
        if _runner is None or _runner.options.in_group("machine") != options.in_group("machine"):
            release()
            _runner = Runner(options)
        return _runner


def summarise(runner: "Runner", seconds: float | None = None) -> str:
    """Say where a render was denoised and how long it took. The panel shows the latest."""
    global last_summary
    last_summary = f"Denoised with {runner.backend.name}" + (
        f" in {seconds:.2f} s" if seconds else ""
    )
    summary = f"{last_summary} ({runner.backend.hardware})"
    if bpy.app.background:
        print(f"Quell: {summary}", flush=True)
    return summary


def release() -> None:
    """Give back the working memory, which Cycles may need. Weights stay loaded."""
    if _runner is not None:
        _runner.release()


def reset() -> None:
    """Choose the back end afresh at the next denoise."""
    global _runner
    release()
    _runner = None


def register() -> None:
    # Blender's own OpenImageIO reads and writes the files.
    bpy.utils.expose_bundled_modules()


def unregister() -> None:
    reset()
