"""Quell's tab in the Image Editor, while that shows the render."""

from typing import Any

from bpy.types import GizmoGroup, Panel

from ..operators.render import compare
from ..operators.render.blenders_denoiser import QUELL_OT_run_blenders_denoiser
from . import overlay
from .layout import draw_progress, split
from .panels import draw_button, draw_pass_settings, draw_picture_settings


class RenderTab(Panel):
    bl_space_type = "IMAGE_EDITOR"
    bl_region_type = "UI"
    bl_category = "Quell"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return compare.shows_render(context)


class QUELL_PT_image(RenderTab):
    bl_label = "Denoise Render"

    def draw(self, context: Any) -> None:
        layout = split(self.layout)
        draw_picture_settings(layout, context.scene.quell)
        draw_pass_settings(layout, context.scene.quell)
        draw_button(layout)


class QUELL_PT_compare(RenderTab):
    bl_label = "Compare"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        settings = context.window_manager.quell_compare
        row = layout.row()
        row.row().prop(settings, "show", expand=True)
        row.operator("quell.flip_render", text="", icon="ARROW_LEFTRIGHT")
        if settings.show == "WIPE":
            layout.prop(settings, "wipe")
        split(layout.column()).prop(settings, "against", expand=True)
        if not draw_progress(layout, QUELL_OT_run_blenders_denoiser):
            layout.operator(QUELL_OT_run_blenders_denoiser.bl_idname, icon="BLENDER")
        layout.operator("quell.keep_result", icon="PINNED")


class QUELL_GGT_wipe(GizmoGroup):
    bl_label = "Quell's Wipe"
    bl_space_type = "IMAGE_EDITOR"
    bl_region_type = "WINDOW"
    bl_options = {"PERSISTENT", "SCALE"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return compare.shows_render(context) and context.window_manager.quell_compare.show == "WIPE"

    def setup(self, context: Any) -> None:
        handle: Any = self.gizmos.new("GIZMO_GT_button_2d")
        handle.icon, handle.draw_options = "ARROW_LEFTRIGHT", {"BACKDROP", "OUTLINE"}
        handle.color, handle.color_highlight = (0.1, 0.1, 0.1), (0.3, 0.3, 0.3)
        handle.alpha = handle.alpha_highlight = 0.9
        handle.scale_basis = 14
        handle.target_set_operator("quell.drag_wipe")

    def draw_prepare(self, context: Any) -> None:
        wipe = context.window_manager.quell_compare.wipe
        x, _ = overlay.to_region(context.region, wipe, 0)
        self.gizmos[0].matrix_basis.translation = x, context.region.height / 2, 0


classes = (QUELL_PT_image, QUELL_PT_compare, QUELL_GGT_wipe)
register, unregister = overlay.register, overlay.unregister
