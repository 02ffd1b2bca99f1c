"""Denoise Image in the Image Editor: in its Image menu and its sidebar."""

from typing import Any

import bpy
from bpy.types import Panel

from ..operators.bake.command import SETTINGS, QUELL_OT_denoise_image
from .layout import draw_progress, split


def _shows_plain_image(context: Any) -> bool:
    image = context.space_data.image
    plain = image is not None and image.source in {"FILE", "GENERATED", "TILED"}
    return plain and image.type != "MULTILAYER"


class QUELL_PT_bake(Panel):
    bl_label = "Denoise Image"
    bl_space_type = "IMAGE_EDITOR"
    bl_region_type = "UI"
    bl_category = "Quell"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return _shows_plain_image(context)

    def draw(self, context: Any) -> None:
        layout = split(self.layout)
        column = layout.column()
        for name in SETTINGS:
            column.prop(context.scene.quell, name)
        layout.separator()
        if draw_progress(layout, QUELL_OT_denoise_image):
            return
        column = layout.column(align=True)
        column.operator(QUELL_OT_denoise_image.bl_idname, icon="IMAGE_DATA")
        column.operator_menu_enum(QUELL_OT_denoise_image.bl_idname, "content", text="Denoise As")


def _draw_menu_entry(menu: Any, context: Any) -> None:
    if _shows_plain_image(context):
        menu.layout.separator()
        menu.layout.operator(QUELL_OT_denoise_image.bl_idname)


classes = (QUELL_PT_bake,)


def register() -> None:
    bpy.types.IMAGE_MT_image.append(_draw_menu_entry)


def unregister() -> None:
    bpy.types.IMAGE_MT_image.remove(_draw_menu_entry)
