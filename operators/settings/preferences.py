"""What belongs to this machine and never to a .blend file."""

# Blender declares properties by annotations that are calls.
# mypy: disable-error-code="valid-type"

import os
from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Context

from ...denoise_core.options import OPTIONS

ADDON = __package__.rpartition(".operators")[0]

_context: Any = bpy.context

# The preferences store the number, so none may ever change or be used again.
BACKENDS = {
    "auto": ("Automatic", 0),
    "cuda": ("GPU (CUDA)", 4),
    "cudnn": ("GPU (cuDNN)", 3),
    "oidn": ("Open Image Denoise", 5),
    "cpu16": ("CPU (Integers)", 6),
    "cpu": ("CPU", 2),
}
COUNTS = {"device": "GPU Number", "threads": "Threads", "max_memory": "Memory Limit"}
NAMES = ("backend", *COUNTS)


def preferences() -> Any:
    """None if a script has enabled the add-on without adding it to the preferences."""
    addon = _context.preferences.addons.get(ADDON)
    return addon.preferences if addon else None


def _machine() -> Any:
    from . import machine  # It reads these settings, and they tell it of changes.

    return machine


def machine_options() -> dict[str, Any]:
    """What the preferences set, as keywords for `Options.of`. The environment outranks them."""
    values = {name: getattr(preferences(), name, None) for name in NAMES}
    return {
        name: value
        for name, value in values.items()
        if (value or (name == "device" and _gpu_index(preferences())))
        and not os.environ.get(OPTIONS[name].variable)
    }


def _gpu_index(settings: Any) -> int:
    """In the menu, where Automatic comes first and stands for a `device` that was never set."""
    is_set = settings is not None and settings.is_property_set("device")
    return settings.device + 1 if is_set else 0


def _set_gpu_index(settings: Any, index: int) -> None:
    if index:
        settings.device = index - 1
    else:
        settings.property_unset("device")
        _machine().refresh()


# Blender does not keep the strings of a menu that a function makes.
_gpu_items: list[tuple[str, str, str, int]] = []


def _list_gpus(settings: Any, context: Context | None) -> list[tuple[str, str, str, int]]:
    names = dict(enumerate(_machine().device_names()))
    if index := _gpu_index(settings):
        names.setdefault(index - 1, f"GPU {index - 1}")
    items = [("auto", "Automatic", "The first GPU that a back end supports", 0)]
    items += [(str(n), name, f"Device number {n}", n + 1) for n, name in names.items()]
    if items != _gpu_items:
        _gpu_items[:] = items
    return _gpu_items


def _refresh(settings: Any, context: Context) -> None:
    _machine().refresh()


def _count_property(name: str, **more: Any) -> Any:
    option = OPTIONS[name]
    return IntProperty(
        name=COUNTS[name],
        description=option.help.replace("Unset", "0"),
        min=0,
        max=int(min(option.maximum, 2**31 - 1)),
        **more,
    )


class MachineSettings:
    """The properties of the add-on's preferences."""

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
