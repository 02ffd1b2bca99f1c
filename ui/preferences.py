"""The add-on's page in the preferences."""

import os

from bpy.types import AddonPreferences, Context, UILayout

from ..denoise_core.backends.nvidia.setup import VARIABLE
from ..denoise_core.errors import QuellError
from ..denoise_core.options import OPTIONS
from ..operators.settings import gpu_support, machine
from ..operators.settings.options import ADDON, IN_PREFERENCES
from ..operators.settings.preferences import BACKENDS, MachineSettings
from .layout import draw_text

_MARGIN = 110


class QuellPreferences(MachineSettings, AddonPreferences):
    bl_idname = ADDON

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        column = self.layout.column()
        for name in IN_PREFERENCES:
            variable = OPTIONS[name].variable
            shown = "gpu" if name == "device" else name
            self._draw_setting(column, shown, variable, os.environ.get(variable))
        _draw_statuses(self.layout.box())
        box = self.layout.box()
        box.label(text="GPU Support")
        if not machine.chosen_folder() or gpu_support.download:
            _draw_installer(box)
        self._draw_setting(box, "gpu_libraries", VARIABLE, machine.INHERITED_FOLDER)

    def _draw_setting(
        self, layout: UILayout, name: str, variable: str, override: str | None
    ) -> None:
        if override:
            layout.label(text=f"{variable} is set to {override}", icon="LOCKED")
        else:
            layout.prop(self, name)


def _draw_statuses(layout: UILayout) -> None:
    header = layout.row()
    header.label(text="Devices")
    header.operator("quell.check_devices", text="", icon="FILE_REFRESH", emboss=False)
    try:
        survey = machine.survey()
    except QuellError as error:
        draw_text(layout, str(error), "ERROR", _MARGIN)
        return
    if survey is None:
        layout.label(text="Checking...", icon="TIME")
        return
    for status in survey.statuses:
        if status.name in BACKENDS:
            time = f", {1e3 * status.seconds:,.0f} ms" if status.seconds else ""
            in_use = status.name == survey.chosen
            text = f"{BACKENDS[status.name][0]}{time}{', in use' * in_use}: {status.text}"
            icon = "CHECKMARK" if in_use else "DOT" if status.usable else "X"
            draw_text(layout, text, icon, _MARGIN)


def _draw_installer(layout: UILayout) -> None:
    row = layout.row()
    if task := gpu_support.download:
        row.progress(factor=task.fraction, text=f"Installing... {task.fraction:.0%}")
        row.operator("quell.cancel_gpu_support", text="", icon="X")
    elif machine.installed_folder().exists():
        row.operator("wm.path_open", text="Show Folder").filepath = str(machine.installed_folder())
        row.operator("quell.remove_gpu_support")
    else:
        row.operator("quell.install_gpu_support", text="Install GPU Support...", icon="IMPORT")
        if not gpu_support.may_go_online():
            draw_text(layout, gpu_support.OFFLINE, "INTERNET_OFFLINE", _MARGIN)
        if gpu_support.failure:
            draw_text(layout, gpu_support.failure, "ERROR", _MARGIN)


classes = (QuellPreferences,)
