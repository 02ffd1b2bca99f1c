"""Quell's panels in the Render properties and in the Image Editor's sidebar."""

from typing import Any

from bpy.types import Context, Panel

from ..operators import session
from ..operators.background import jobs
from ..operators.render.button import QUELL_OT_denoise_render
from ..operators.render.flip import QUELL_OT_flip_render, is_noisy_picture, is_render


class QUELL_PT_render(Panel):
    bl_label = "Quell Denoise"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "render"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.engine == "CYCLES")

    def draw(self, context: Any) -> None:
        layout, settings = _split(self.layout), context.scene.quell
        layout.column(heading="Denoise").prop(settings, "enabled", text="Every Render")
        _draw_settings(layout, settings)
        layout.prop(settings, "temporal")
        _draw_button(layout)


class QUELL_PT_image(Panel):
    bl_label = "Denoise Render"
    bl_space_type = "IMAGE_EDITOR"
    bl_region_type = "UI"
    bl_category = "Quell"

    @classmethod
    def poll(cls, context: Any) -> bool:
        image = context.space_data.image
        return is_render(image) or is_noisy_picture(image)

    def draw(self, context: Any) -> None:
        layout = _split(self.layout)
        _draw_settings(layout, context.scene.quell)
        _draw_button(layout)
        noisy = is_noisy_picture(context.space_data.image)
        layout.operator(QUELL_OT_flip_render.bl_idname, icon="ARROW_LEFTRIGHT", depress=noisy)


def _split(layout: Any) -> Any:
    layout.use_property_split = True
    layout.use_property_decorate = False
    return layout


def _draw_settings(layout: Any, settings: Any) -> None:
    column = layout.column()
    for name in ("quality", "prefilter", "strength"):
        column.prop(settings, name)
    column = layout.column()
    column.prop(settings, "pass_menu")
    if settings.pass_menu == "Combined":
        column.prop(settings, "passes")
    column.prop(settings, "alpha")
    column.prop(settings, "wrap")


def _draw_button(layout: Any) -> None:
    layout.separator()
    if job := jobs.get(QUELL_OT_denoise_render.__name__):
        layout.progress(factor=job.fraction, text=f"{job.fraction:.0%} (Esc to stop)")
        return
    layout.operator(QUELL_OT_denoise_render.bl_idname, icon="RENDER_STILL")
    if session.last_summary:
        row = layout.row()
        row.active = False
        row.label(text=session.last_summary)


classes = (QUELL_PT_render, QUELL_PT_image)
