"""The add-on's preferences: what belongs to this machine and never to a .blend file."""

# Blender declares properties by annotations that are calls.
# mypy: disable-error-code="valid-type"

import os
import textwrap
from typing import Any

from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import AddonPreferences, Context

from ..denoise_core.backends.nvidia.setup import VARIABLE
from ..denoise_core.errors import QuellError
from ..denoise_core.options import OPTIONS
from ..operators import gpu_support, machine

# The preferences store the number, so none may ever change or be used again.
BACKENDS = {
    "auto": ("Automatic", 0),
    "cuda": ("GPU (CUDA)", 4),
    "cudnn": ("GPU (cuDNN)", 3),
    "oidn": ("Open Image Denoise", 5),
    "cpu": ("CPU", 2),
}
COUNTS = {"device": "GPU Number", "threads": "Threads", "max_memory": "Memory Limit"}
NAMES = ("backend", *COUNTS)


def machine_options() -> dict[str, Any]:
    """What the preferences set, as keywords for `Options.of`. The environment outranks them."""
    values = {name: getattr(machine.preferences(), name, None) for name in NAMES}
    return {
        name: value
        for name, value in values.items()
        if (value or (name == "device" and _gpu_index(machine.preferences())))
        and not os.environ.get(OPTIONS[name].variable)
    }


def _gpu_index(preferences: Any) -> int:
    """In the menu, where Automatic comes first and stands for a `device` that was never set."""
    is_set = preferences is not None and preferences.is_property_set("device")
    return preferences.device + 1 if is_set else 0


def _set_gpu_index(preferences: Any, index: int) -> None:
    if index:
        preferences.device = index - 1
    else:
        preferences.property_unset("device")
        machine.refresh()


# Blender does not keep the strings of a menu that a function makes.
_gpu_items: list[tuple[str, str, str, int]] = []


def _list_gpus(preferences: Any, context: Context | None) -> list[tuple[str, str, str, int]]:
    names = dict(enumerate(machine.device_names()))
    if index := _gpu_index(preferences):
        names.setdefault(index - 1, f"GPU {index - 1}")
    items = [("auto", "Automatic", "The first GPU that a back end supports", 0)]
    items += [(str(n), name, f"Device number {n}", n + 1) for n, name in names.items()]
    if items != _gpu_items:
        _gpu_items[:] = items
    return _gpu_items


def _refresh(preferences: AddonPreferences, context: Context) -> None:
    machine.refresh()


def _count_property(name: str, **more: Any) -> Any:
    option = OPTIONS[name]
    return IntProperty(
        name=COUNTS[name],
        description=option.help.replace("Unset", "0"),
        min=0,
        max=int(min(option.maximum, 2**31 - 1)),
        **more,
    )


class QuellPreferences(AddonPreferences):
    bl_idname = machine.ADDON

    backend: EnumProperty(
        name="Device",
        description=OPTIONS["backend"].help,
        items=[
            (name, label, OPTIONS["backend"].choices[name], number)
            for name, (label, number) in BACKENDS.items()
        ],
        update=_refresh,
    )
    device: _count_property("device", update=_refresh)
    gpu: EnumProperty(
        name="GPU",
        description="Which GPU to use",
        items=_list_gpus,
        get=_gpu_index,
        set=_set_gpu_index,
        options={"SKIP_SAVE"},
    )
    threads: _count_property("threads")
    max_memory: _count_property("max_memory")
    gpu_libraries: StringProperty(
        name="Existing Folder",
        description="GPU libraries that were installed elsewhere, for a machine without a network",
        subtype="DIR_PATH",
        update=_refresh,
    )

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        letters = int(context.region.width / (6.3 * context.preferences.system.ui_scale)) - 14
        column = self.layout.column()
        for name in NAMES:
            variable = OPTIONS[name].variable
            shown = "gpu" if name == "device" else name
            self._draw_setting(column, shown, variable, os.environ.get(variable))
        _draw_verdicts(self.layout.box(), letters)
        box = self.layout.box()
        box.label(text="GPU Support")
        if not machine.chosen_folder() or gpu_support.download:
            _draw_installer(box, letters)
        self._draw_setting(box, "gpu_libraries", VARIABLE, machine.INHERITED_FOLDER)

    def _draw_setting(self, layout: Any, name: str, variable: str, override: str | None) -> None:
        if override:
            layout.label(text=f"{variable} is set to {override}", icon="LOCKED")
        else:
            layout.prop(self, name)


def _draw_verdicts(layout: Any, letters: int) -> None:
    header = layout.row()
    header.label(text="Devices")
    header.operator("quell.check_devices", text="", icon="FILE_REFRESH", emboss=False)
    try:
        survey = machine.survey()
    except QuellError as error:
        _draw_text(layout, str(error), "ERROR", letters)
        return
    if survey is None:
        layout.label(text="Checking...", icon="TIME")
        return
    for verdict in survey.verdicts:
        if verdict.name in BACKENDS:
            time = f", {1e3 * verdict.seconds:,.0f} ms" if verdict.seconds else ""
            in_use = verdict.name == survey.chosen
            text = f"{BACKENDS[verdict.name][0]}{time}{', in use' * in_use}: {verdict.text}"
            icon = "CHECKMARK" if in_use else "DOT" if verdict.usable else "X"
            _draw_text(layout, text, icon, letters)


def _draw_installer(layout: Any, letters: int) -> None:
    row = layout.row()
    if job := gpu_support.download:
        row.progress(factor=job.fraction, text=f"Installing... {job.fraction:.0%}")
        row.operator("quell.cancel_gpu_support", text="", icon="X")
    elif machine.installed_folder().exists():
        row.operator("wm.path_open", text="Show Folder").filepath = str(machine.installed_folder())
        row.operator("quell.remove_gpu_support")
    else:
        row.operator("quell.install_gpu_support", text="Install GPU Support...", icon="IMPORT")
        if not gpu_support.may_go_online():
            _draw_text(layout, gpu_support.OFFLINE, "INTERNET_OFFLINE", letters)
        if gpu_support.failure:
            _draw_text(layout, gpu_support.failure, "ERROR", letters)


def _draw_text(layout: Any, text: str, icon: str, letters: int) -> None:
    """Labels do not wrap by themselves."""
    column = layout.column(align=True)
    for index, line in enumerate(textwrap.wrap(text, max(letters, 30))):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)


classes = (QuellPreferences,)
register, unregister = machine.refresh, machine.restore_environment
