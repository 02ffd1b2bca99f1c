"""Installs and removes GPU support. The download goes on when the preferences are closed."""

from functools import partial
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Context, Event, Operator

from ...denoise_core.errors import Cancelled, QuellError
from ..background import BackgroundTask, fail
from . import machine

if TYPE_CHECKING:
    from ...denoise_core.backends.nvidia.setup.pins import Release

OFFLINE = "To download it, allow Online Access under System, or start Blender with --online-mode"

download: BackgroundTask | None = None
failure = ""
"""Why the last download failed, for the preferences to show."""


class QUELL_OT_install_gpu_support(Operator):
    """Download CuPy and NVIDIA's libraries, in the versions that fit this Blender and driver"""

    bl_idname = "quell.install_gpu_support"
    bl_label = "Install GPU Support"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not may_go_online():
            cls.poll_message_set(OFFLINE)
            return False
        cls.poll_message_set("GPU support is installed already, or on its way")
        return download is None and not machine.installed_folder().exists()

    def invoke(self, context: Any, event: Event) -> set[Any]:
        try:
            message = _announcement(_fitting_release())
        except QuellError as error:
            return fail(self, error)
        return context.window_manager.invoke_confirm(
            self, event, message=message, confirm_text="Download", icon="QUESTION"
        )

    def execute(self, context: Context) -> set[Any]:
        from ...denoise_core.backends.nvidia.setup.installer import install

        global download, failure
        try:
            release = _fitting_release()
            work = partial(install, release, machine.installed_folder())
            if self.options.is_invoke:
                download, failure = BackgroundTask(lambda monitor: work(monitor.progress)), ""
                machine.redraw_until(_collect_download)
            else:
                print("Quell:", _announcement(release), flush=True)
                work()
                machine.refresh()
        except QuellError as error:
            return fail(self, error)
        return {"FINISHED"}


class QUELL_OT_cancel_gpu_support(Operator):
    """Stop the download and discard what has arrived"""

    bl_idname = "quell.cancel_gpu_support"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}

    def execute(self, context: Context) -> set[Any]:
        if download:
            download.cancel()
        return {"FINISHED"}


class QUELL_OT_remove_gpu_support(Operator):
    """Delete the GPU libraries that Quell downloaded"""

    bl_idname = "quell.remove_gpu_support"
    bl_label = "Remove GPU Support"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("GPU support is not installed")
        return machine.installed_folder().exists()

    def invoke(self, context: Any, event: Event) -> set[Any]:
        return context.window_manager.invoke_confirm(self, event, confirm_text="Remove")

    def execute(self, context: Context) -> set[Any]:
        from ...denoise_core.backends.nvidia.setup.installer import remove

        try:
            remove(machine.installed_folder())
        except QuellError as error:
            return fail(self, error)
        machine.refresh()
        return {"FINISHED"}


class QUELL_OT_check_devices(Operator):
    """Check and time the devices again. One that gave a wrong picture waits for quell doctor"""

    bl_idname = "quell.check_devices"
    bl_label = "Check Again"
    bl_options = {"INTERNAL"}

    def execute(self, context: Context) -> set[Any]:
        machine.refresh(afresh=True)
        return {"FINISHED"}


def may_go_online() -> bool:
    return bool(bpy.app.online_access)


def _fitting_release() -> "Release":
    import numpy as np

    from ...denoise_core.backends.nvidia.setup import driver, pins

    return pins.choose_release(driver.find_driver(), np.__version__)


def _announcement(release: "Release") -> str:
    return (
        f"CuPy and NVIDIA's libraries for CUDA {release.cuda}: {release.megabytes / 1000:.1f} GB "
        f"to download, {release.disk_megabytes / 1000:.1f} GB of free disk needed."
    )


def _collect_download() -> bool:
    """Collect the outcome of the download, and return whether it is over."""
    global download, failure
    if download is None:
        return True
    if not may_go_online():
        download.cancel()
    if not download.done:
        return False
    finished, download = download, None
    try:
        finished.result()
        machine.refresh()
    except QuellError as error:
        failure = "" if isinstance(error, Cancelled) else str(error)
    return True


classes = (
    QUELL_OT_install_gpu_support,
    QUELL_OT_cancel_gpu_support,
    QUELL_OT_remove_gpu_support,
    QUELL_OT_check_devices,
)


def unregister() -> None:
    global download
    if download:
        download.cancel()
        download.wait()
        download = None
