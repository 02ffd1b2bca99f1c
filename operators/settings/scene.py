"""`scene.quell` and `view_layer.quell`, generated from the list of options."""

# The stubs say that Blender's property functions return nothing.
# mypy: disable-error-code="func-returns-value"

from typing import Any

from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, PropertyGroup, Scene, ViewLayer

from ...denoise_core.options import OPTIONS
from . import estimate, migration

LABELS = {
    "quality": "Quality",
    "prefilter": "Prefilter",
    "strength": "Strength",
    "grain": "Grain",
    "negative": "Negative Values",
    "wrap": "Wrap",
    "alpha": "Alpha",
    "mattes": "Cryptomatte",
    "passes": "Names",
    "temporal": "Temporal Radius",
}
"""The options that are saved with a scene."""

# Each choice's number, in menu order. A .blend file stores it, so never change or reuse one.
CHOICES = {
    "quality": {"best": 3, "high": 0, "balanced": 1, "fast": 2},
    "prefilter": {"none": 2, "fast": 1, "accurate": 0},
    "wrap": {"none": 0, "x": 1, "xy": 2},
    "alpha": {"keep": 0, "denoise": 1},
    "mattes": {"keep": 0, "denoise": 1},
    "negative": {"clip": 0, "keep": 1},
}
STAGES = {
    "whole": "Trace, denoise, composite and save each frame",
    "trace": "Only trace each frame, into a file under Traces",
    "finish": "Denoise, composite and save the frames under Traces, without tracing",
}
"""The stages and their tooltips. A .blend file stores the position, so keep the order."""
CHOICE_LABELS = {"x": "Horizontal", "xy": "All Sides"}


def option_property(name: str, **more: Any) -> Any:
    """Make the Blender property for one of the options in `LABELS`. It cannot be animated."""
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


def _on_switch(settings: PropertyGroup, context: Context) -> None:
    scene: Any = settings.id_data
    # Stamp the format now, since no handler runs for an autosave or `bpy.data.libraries.write`.
    migration.stamp(scene.quell)
    for view_layer in scene.view_layers:
        view_layer.update_render_passes()


# The entries of the Passes menu: the value that each gives `passes`, its label and its tooltip.
_PASS_MENU = (
    ("beauty", "Combined", OPTIONS["passes"].choices["beauty"]),
    ("all", "All", OPTIONS["passes"].choices["all"]),
    ("Combined", "Named", "The passes that you list, with commas between them"),
)
_AS_THE_SCENE = ("scene", "As the Scene", "The passes chosen in the Render properties")


_SUBPIXELS_HELP = (
    "Share each pixel's samples among subpixels, denoise that finer picture and filter it down. "
    "The same rays give a cleaner picture, and denoising takes longer"
)
# The place of each entry is its value of `subpixels`.
_SUBPIXEL_MENU = (
    ("AUTOMATIC", "Automatic", "Choose from the scene's samples and noise threshold"),
    ("OFF", "Off", "Denoise whole pixels, which gives the picture of Blender's denoiser"),
    *((f"{n}X{n}", f"{n} x {n}", f"Use {n * n} subpixels for each pixel") for n in (2, 3, 4)),
)


def _pass_menu(*more: tuple[str, str, str]) -> Any:
    indices = {"beauty": 0, "all": 1} | ({"": len(_PASS_MENU)} if more else {})

    def get(settings: Any) -> int:
        return indices.get(settings.passes.strip().lower(), 2)

    def choose(settings: Any, index: int) -> None:
        if index != get(settings):
            settings.passes = _PASS_MENU[index][0] if index < len(_PASS_MENU) else ""

    items, help = (*_PASS_MENU, *more), OPTIONS["passes"].help
    return EnumProperty(
        name="Passes", description=help, items=items, options=set(), get=get, set=choose
    )


def _switch(name: str, description: str, *, default: bool) -> Any:
    return BoolProperty(
        name=name, description=description, default=default, options=set(), update=_on_switch
    )


def _set_every_render(settings: Any, is_on: bool) -> None:
    settings.enabled = is_on
    if is_on:
        settings.id_data.cycles.use_denoising = True


def _subpixels(settings: Any) -> int:
    return int(settings.subpixels)


def _estimated_samples(settings: PropertyGroup) -> int:
    found = estimate.latest(settings.id_data)
    return found.samples if found else 0


class QuellSettings(PropertyGroup):
    __annotations__ = {name: option_property(name) for name in LABELS} | {
        "temporal": option_property("temporal", update=_on_switch),
        "passes": option_property("passes", default="all"),
        "pass_menu": _pass_menu(),
        "subpixels": IntProperty(
            name="Subpixels",
            description=f"{_SUBPIXELS_HELP}. This is their number along a side, and 0 is automatic",
            default=0,
            min=0,
            max=int(OPTIONS["subpixels"].maximum),
            options=set(),
        ),
        "subpixel_menu": EnumProperty(
            name="Subpixels",
            description=_SUBPIXELS_HELP,
            items=_SUBPIXEL_MENU,
            options=set(),
            get=_subpixels,
            set=lambda settings, value: setattr(settings, "subpixels", value),
        ),
        "stage": EnumProperty(
            name="Stage",
            description="Two stages let a farm trace each frame once with Temporal, and take disk "
            "space in between. QUELL_STAGE outranks this",
            items=[(n, n.title(), help, at) for at, (n, help) in enumerate(STAGES.items())],
            options=set(),
        ),
        "traces": StringProperty(
            name="Traces",
            description="The folder of this shot's trace files, about 90 MB a frame at 1080p. "
            "Every machine must see it. Empty: beside the output",
            subtype="DIR_PATH",
            options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        ),
        "format_version": IntProperty(name="Format Version", options={"HIDDEN"}),
        "estimated_samples": IntProperty(
            name="Estimated Samples",
            description="What Estimate Samples has found for the present settings, or 0",
            options=set(),
            get=_estimated_samples,
        ),
        "enabled": _switch(
            "Denoise Every Render",
            "Denoise each frame with Quell as it is rendered, in place of Cycles' own denoiser",
            default=False,
        ),
        "every_render": BoolProperty(
            name="Denoise Every Render",
            description="Denoise each frame with Quell as it is rendered: cleaner than with "
            "Cycles' denoiser, for more time in denoising. It also ticks Cycles' Denoise, for "
            "machines that lack the add-on",
            options=set(),
            get=lambda settings: settings.enabled,
            set=_set_every_render,
        ),
        "save_extra_passes": _switch(
            "Save Extra Passes",
            "Keep the noisy copies and the guides in the multilayer EXRs that a render writes, so "
            "that they can be denoised again. The files get two to three times as large",
            default=True,
        ),
    }


class QuellLayerSettings(PropertyGroup):
    __annotations__ = {
        "enabled": _switch(
            "Denoise with Quell",
            "Off, this layer takes no time of Quell's, and is left to Cycles' denoiser",
            default=True,
        ),
        "passes": option_property("passes", default=""),
        "pass_menu": _pass_menu(_AS_THE_SCENE),
    }


def is_wanted(view_layer: ViewLayer) -> bool:
    """Whether Quell may denoise the layer. Turning off Cycles' Denoising for it stops Quell too."""
    layer: Any = view_layer  # The stubs know of no add-on's properties.
    return bool(layer.quell.enabled and layer.cycles.use_denoising)


classes = (QuellSettings, QuellLayerSettings)


def register() -> None:
    Scene.quell = PointerProperty(type=QuellSettings, name="Quell")  # type: ignore[attr-defined]
    ViewLayer.quell = PointerProperty(type=QuellLayerSettings, name="Quell")  # type: ignore[attr-defined]


def unregister() -> None:
    del Scene.quell, ViewLayer.quell  # type: ignore[attr-defined]
