"""`scene.quell`, generated from the list of options."""

# The stubs say that Blender's property functions return nothing.
# mypy: disable-error-code="func-returns-value"

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, PropertyGroup, Scene

from ..denoise_core.options import OPTIONS

LABELS = {
    "quality": "Quality",
    "prefilter": "Prefilter",
    "strength": "Strength",
    "wrap": "Wrap",
    "alpha": "Alpha",
    "passes": "Names",
    "temporal": "Temporal Radius",
}
"""The options that are saved with a scene."""

# In menu order. A .blend file stores the number, so none may ever change or be used again.
CHOICES = {
    "quality": {"best": 3, "high": 0, "balanced": 1, "fast": 2},
    "prefilter": {"none": 2, "fast": 1, "accurate": 0},
    "wrap": {"none": 0, "x": 1, "xy": 2},
    "alpha": {"keep": 0, "denoise": 1},
}
CHOICE_LABELS = {"x": "Horizontal", "xy": "All Sides"}


def option_property(name: str, **more: Any) -> Any:
    """The Blender property for one of the options in `LABELS`. It cannot be animated."""
    option = OPTIONS[name]
    common = {"name": LABELS[name], "description": option.help, "default": option.default}
    common |= {"options": set(), **more}
    match option.kind:
        case "choice":
            items = [
                (value, CHOICE_LABELS.get(value, value.title()), option.choices[value], number)
                for value, number in CHOICES[name].items()
            ]
            return EnumProperty(items=items, **common)
        case "integer":
            return IntProperty(min=int(option.minimum), max=int(option.maximum), **common)
        case "number":
            return FloatProperty(min=option.minimum, max=option.maximum, subtype="FACTOR", **common)
    return StringProperty(**common)


def _refresh_sockets(settings: PropertyGroup, context: Context) -> None:
    scene: Any = settings.id_data
    for view_layer in scene.view_layers:
        view_layer.update_render_passes()


# The menu beside `passes`: what choosing each entry puts there, its label and its help.
_PASS_MENU = (
    ("beauty", "Combined", OPTIONS["passes"].choices["beauty"]),
    ("all", "All", OPTIONS["passes"].choices["all"]),
    ("Combined", "Named", "The passes that you list, with commas between them"),
)


def _get_pass_menu(settings: Any) -> int:
    return {"beauty": 0, "all": 1}.get(settings.passes.strip().lower(), 2)


def _set_pass_menu(settings: Any, index: int) -> None:
    if index != _get_pass_menu(settings):
        settings.passes = _PASS_MENU[index][0]


class QuellSettings(PropertyGroup):
    __annotations__ = {name: option_property(name) for name in LABELS} | {
        "temporal": option_property("temporal", update=_refresh_sockets),
        "enabled": BoolProperty(
            name="Denoise Every Render",
            description="Denoise each frame with Quell as it is rendered, in place of Cycles' "
            "own denoiser",
            options=set(),
            update=_refresh_sockets,
        ),
        "pass_menu": EnumProperty(
            name="Passes",
            description=OPTIONS["passes"].help,
            items=_PASS_MENU,
            options=set(),
            get=_get_pass_menu,
            set=_set_pass_menu,
        ),
    }


def scene_options(scene: Any) -> dict[str, Any]:
    """The scene's settings as keywords for `Options`."""
    options = {name: getattr(scene.quell, name) for name in LABELS}
    return options | {"passes": options["passes"].strip() or "beauty"}


classes = (QuellSettings,)


def register() -> None:
    Scene.quell = PointerProperty(type=QuellSettings, name="Quell")  # type: ignore[attr-defined]


def unregister() -> None:
    del bpy.types.Scene.quell  # type: ignore[attr-defined]
