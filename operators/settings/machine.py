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
"""The folder that Blender was started with, which outranks the preferences."""

_survey: BackgroundTask | None = None


class Survey(NamedTuple):
    statuses: "list[BackendStatus]"
    """The fastest first."""
    chosen: str | None
    devices: list[str]


def installed_folder() -> Path:
    """Where GPU support is installed. It outlasts updates of the add-on."""
    return Path(bpy.utils.extension_path_user(ADDON), "gpu")


def chosen_folder() -> str:
    """The user's own folder of GPU libraries, if there is one."""
    return INHERITED_FOLDER or bpy.path.abspath(getattr(preferences(), "gpu_libraries", ""))


def refresh(*, afresh: bool = False) -> None:
    """Point the back ends at the libraries, and have them chosen anew; `afresh`, tested too."""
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
    """Returns at once: None while self-tests run, which can take a minute. A redraw follows."""
    global _survey
    _survey = _survey or _start_survey(afresh=False)
    return _survey.result() if _survey.done else None


def device_names() -> list[str]:
    """As far as they are known by now."""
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
    """Keep the preferences up to date while `done`, asked on the main thread, says no."""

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
