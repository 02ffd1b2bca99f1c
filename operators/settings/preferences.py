"""The settings that belong to this machine and never to a .blend file."""

# Blender declares properties by annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import Any

from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Context

from ...denoise_core.options import OPTIONS
from . import machine

# Each back end's label and number. The preferences store the number, so never change or reuse one.
BACKENDS = {
    "auto": ("Automatic", 0),
    "cuda": ("GPU (CUDA)", 4),
    "cudnn": ("GPU (cuDNN)", 3),
    "oidn": ("Open Image Denoise", 5),
    "cpu16": ("CPU (Integers)", 6),
    "cpu": ("CPU", 2),
}


def _gpu_index(settings: Any) -> int:
    """Return the GPU's place in the menu. The first, Automatic, means that `device` is unset."""
    return settings.device + 1 if settings.is_property_set("device") else 0


def _set_gpu_index(settings: Any, index: int) -> None:
    if index:
        settings.device = index - 1
    else:
        settings.property_unset("device")
        machine.refresh()


# Blender does not keep the strings of a dynamic enum's items, so this list keeps them alive.
_gpu_items: list[tuple[str, str, str, int]] = []


def _list_gpus(settings: Any, context: Context | None) -> list[tuple[str, str, str, int]]:
    names = dict(enumerate(machine.device_names()))
    if index := _gpu_index(settings):
        names.setdefault(index - 1, f"GPU {index - 1}")
    items = [("auto", "Automatic", "The first GPU that a back end supports", 0)]
    items += [(str(n), name, f"Device number {n}", n + 1) for n, name in names.items()]
    if items != _gpu_items:
        _gpu_items[:] = items
    return _gpu_items


def _refresh(settings: Any, context: Context) -> None:
    machine.refresh()


def _count_property(name: str, label: str, **more: Any) -> Any:
    option = OPTIONS[name]
    return IntProperty(
        name=label,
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
    device: _count_property("device", "GPU Number", update=_refresh)
    gpu: EnumProperty(
        name="GPU",
        description="Which GPU to use",
        items=_list_gpus,
        get=_gpu_index,
        set=_set_gpu_index,
        options={"SKIP_SAVE"},
    )
    threads: _count_property("threads", "Threads")
    max_memory: _count_property("max_memory", "Memory Limit")
    gpu_libraries: StringProperty(
        name="Existing Folder",
        description="GPU libraries that were installed elsewhere, for a machine without a network",
        subtype="DIR_PATH",
        update=_refresh,
    )
