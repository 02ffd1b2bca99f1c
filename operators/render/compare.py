"""Comparing the render with its noisy picture, with Blender's denoiser or with a kept result."""

# Blender declares properties by annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import EnumProperty, FloatProperty, PointerProperty
from bpy.types import Context, Event, Operator, PropertyGroup, WindowManager

from ...denoise_core.errors import QuellError
from .. import session
from ..background import fail, redraw

if TYPE_CHECKING:
    from .before import BeforePictures


def before_pictures() -> "BeforePictures":
    from .before import BeforePictures

    return session.per_file(BeforePictures)


def shows_render(context: Any) -> bool:
    image = getattr(context.space_data, "image", None)
    return image is not None and image.type == "RENDER_RESULT"


def _redraw(settings: PropertyGroup, context: Context) -> None:
    redraw("IMAGE_EDITOR")


class QuellCompare(PropertyGroup):
    show: EnumProperty(
        name="Show",
        items=(
            ("BEFORE", "Before", "Show the other picture in the render's place"),
            ("WIPE", "Wipe", "Show the other picture left of a line"),
            ("AFTER", "After", "Show the render"),
        ),
        default="AFTER",
        update=_redraw,
    )
    against: EnumProperty(
        name="Before",
        items=(
            ("NOISY", "Noisy", "The picture as it was traced"),
            ("BLENDER", "Blender's Denoiser", "What Blender's denoiser makes of the same rays"),
            ("KEPT", "Kept", "The result that you have kept"),
        ),
        update=_redraw,
    )
    wipe: FloatProperty(
        name="Wipe",
        description="Where the line is, across the picture",
        default=0.5,
        min=0,
        max=1,
        subtype="FACTOR",
        update=_redraw,
    )


class QUELL_OT_flip_render(Operator):
    """Flip between the render and the picture that it is compared with"""

    bl_idname = "quell.flip_render"
    bl_label = "Flip"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return shows_render(context)

    def execute(self, context: Any) -> set[Any]:
        compare = context.window_manager.quell_compare
        compare.show = "AFTER" if compare.show == "BEFORE" else "BEFORE"
        return {"FINISHED"}


class QUELL_OT_keep_result(Operator):
    """Keep this result, to compare the next settings with it"""

    bl_idname = "quell.keep_result"
    bl_label = "Keep Result"

    def execute(self, context: Any) -> set[Any]:
        try:
            before_pictures().keep(context.scene)
        except QuellError as error:
            return fail(self, error)
        context.window_manager.quell_compare.against = "KEPT"
        return {"FINISHED"}


class QUELL_OT_drag_wipe(Operator):
    """Move the wipe"""

    bl_idname = "quell.drag_wipe"
    bl_label = "Move Wipe"
    bl_options = {"INTERNAL"}

    def invoke(self, context: Any, event: Event) -> set[Any]:
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Event) -> set[Any]:
        if event.value == "RELEASE" or event.type == "ESC":
            return {"FINISHED"}
        across, _ = context.region.view2d.region_to_view(event.mouse_region_x, 0)
        context.window_manager.quell_compare.wipe = across
        return {"RUNNING_MODAL"}


classes = (QuellCompare, QUELL_OT_flip_render, QUELL_OT_keep_result, QUELL_OT_drag_wipe)


def register() -> None:
    WindowManager.quell_compare = PointerProperty(type=QuellCompare)  # type: ignore[attr-defined, func-returns-value]


def unregister() -> None:
    del bpy.types.WindowManager.quell_compare  # type: ignore[attr-defined]
