"""What this machine offers: the folder with the GPU libraries, and the state of each back end."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import bpy

from ...denoise_core.backends.nvidia.setup import VARIABLE
from ...denoise_core.backends.oidn import location
from ...denoise_core.errors import QuellError
from .. import session
from ..background import BackgroundTask, redraw
from .options import ADDON, options_for, preferences

if TYPE_CHECKING:
    from ...denoise_core.backends.selection.choice import BackendStatus

INHERITED_FOLDER = os.environ.get(VARIABLE)
"""The GPU libraries' folder in Blender's environment at start-up. It outranks the preferences."""

_survey: BackgroundTask | None = None


class Survey(NamedTuple):
    statuses: "list[BackendStatus]"
    """The status of each back end, the fastest first."""
    chosen: str | None
    devices: list[str]


def installed_folder() -> Path:
    """Return the folder where GPU support is installed. It outlasts updates of the add-on."""
    return Path(bpy.utils.extension_path_user(ADDON), "gpu")


def chosen_folder() -> str:
    """Return the user's own folder of GPU libraries, or "" if there is none."""
    return INHERITED_FOLDER or bpy.path.abspath(getattr(preferences(), "gpu_libraries", ""))


def refresh(*, afresh: bool = False) -> None:
    """Point the back ends at the libraries and choose one anew. `afresh` repeats the self-tests."""
    global _survey
    installed = installed_folder()
    _export(chosen_folder() or (str(installed) if installed.is_dir() else None))
    location.use_blenders(
        bpy.utils.resource_path("LOCAL"),
        built_with_oidn=import_module("_cycles").with_openimagedenoise,
    )
    _survey = _start_survey(afresh=True) if afresh else None
    session.reset()


def survey() -> Survey | None:
    """Return the survey of back ends, or None while the self-tests run, which can take a minute.

    It never waits. The preferences are redrawn when the tests end.
    """
    global _survey
    _survey = _survey or _start_survey(afresh=False)
    return _survey.result() if _survey.done else None


def device_names() -> list[str]:
    """List the names of the GPUs, or none until the survey has finished."""
    with suppress(QuellError):
        if _survey and _survey.done:
            return list(_survey.result().devices)
    return []


def _start_survey(*, afresh: bool) -> BackgroundTask:
    options = options_for()

    def work(monitor: object) -> Survey:
        try:
            from ...denoise_core.backends.selection import choice, devices, probe

            if afresh:
                probe.forget()
            statuses = choice.fastest_first(choice.statuses(options))
            names = [device.name for device in devices.list_devices()]
            return Survey(statuses, choice.chosen(options), names)
        except Exception as error:
            raise QuellError(f"The devices cannot be checked: {error}") from error

    task = BackgroundTask(work)
    redraw_until(lambda: task.done)
    return task


def redraw_until(done: Callable[[], bool]) -> None:
    """Keep redrawing the preferences until `done`, called on the main thread, returns True."""

    def tick() -> float | None:
        finished = done()
        redraw("PREFERENCES")
        return None if finished else 0.25

    bpy.app.timers.register(tick, persistent=True)


def _export(folder: str | None) -> None:
    if folder:
        os.environ[VARIABLE] = folder
    else:
        os.environ.pop(VARIABLE, None)


register = refresh


def unregister() -> None:
    _export(INHERITED_FOLDER)
