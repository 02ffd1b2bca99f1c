"""What this machine offers: the folder with the GPU libraries, and a verdict on each back end."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy

from ..denoise_core.errors import QuellError
from ..denoise_core.gpu_libraries import VARIABLE
from ..denoise_core.options import Options
from . import session
from .background import Job

if TYPE_CHECKING:
    from ..denoise_core.backends import Verdict

ADDON = __package__.rpartition(".")[0]

INHERITED_FOLDER = os.environ.get(VARIABLE)
"""The folder that Blender was started with, which outranks the preferences."""

_context: Any = bpy.context
_verdicts: Job | None = None


def preferences() -> Any:
    """None if a script has enabled the add-on without adding it to the preferences."""
    addon = _context.preferences.addons.get(ADDON)
    return addon.preferences if addon else None


def installed_folder() -> Path:
    """Where GPU support is installed. It outlasts updates of the add-on."""
    return Path(bpy.utils.extension_path_user(ADDON), "gpu")


def chosen_folder() -> str:
    """The user's own folder of GPU libraries, if there is one."""
    return INHERITED_FOLDER or bpy.path.abspath(getattr(preferences(), "gpu_libraries", ""))


def refresh() -> None:
    """Point the back ends at the libraries, and have them judged and chosen anew."""
    global _verdicts
    installed = installed_folder()
    _export(chosen_folder() or (str(installed) if installed.is_dir() else None))
    _verdicts = None
    session.reset()


def verdicts() -> "list[Verdict] | None":
    """Returns at once: None while they are judged, which can take a minute. A redraw follows."""
    global _verdicts
    if _verdicts is None:
        options = session.options()
        job = _verdicts = Job(lambda monitor: _judge(options))
        redraw_until(lambda: job.done)
    return _verdicts.result() if _verdicts.done else None


def _judge(options: Options) -> "list[Verdict]":
    try:
        from ..denoise_core import backends

        return backends.verdicts(options)
    except Exception as error:
        raise QuellError(f"The devices cannot be checked: {error}") from error


def redraw_until(done: Callable[[], bool]) -> None:
    """Keep the preferences up to date while `done`, asked on the main thread, says no."""

    def tick() -> float | None:
        finished = done()
        for window in _context.window_manager.windows:
            for area in window.screen.areas:
                if area.type == "PREFERENCES":
                    area.tag_redraw()
        return None if finished else 0.25

    bpy.app.timers.register(tick, persistent=True)


def _export(folder: str | None) -> None:
    if folder:
        os.environ[VARIABLE] = folder
    else:
        os.environ.pop(VARIABLE, None)


def restore_environment() -> None:
    _export(INHERITED_FOLDER)
