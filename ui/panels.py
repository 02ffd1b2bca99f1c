"""Quell's panels in the Render and View Layer properties."""

from typing import Any

from bpy.types import Context, Panel

from ..operators import session
from ..operators.render.button import QUELL_OT_denoise_render
from ..operators.render.checks import notices
from ..operators.render.sampling import layer_samples, traced_samples
from ..operators.render.scale import choose
from ..operators.settings import estimate
from ..operators.settings.scene import is_wanted
from .layout import draw_progress, draw_text, split


class CyclesPanel(Panel):
    bl_label = "Quell Denoise"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.engine == "CYCLES")


class QUELL_PT_render(CyclesPanel):
    bl_context = "render"

    def draw(self, context: Any) -> None:
        layout, settings = split(self.layout), context.scene.quell
        layout.column(heading="Denoise").prop(settings, "every_render", text="Every Render")
        _draw_subpixels(layout, context)
        draw_settings(layout, settings)
        layout.prop(settings, "temporal", text="Temporal")
        layout.column(heading="Save").prop(settings, "save_extra_passes", text="Extra Passes")
        for notice in notices(context.scene):
            draw_text(layout.box(), notice, "ERROR")
        draw_button(layout)
        _draw_estimate(layout, context.scene)


class QUELL_PT_view_layer(CyclesPanel):
    bl_context = "view_layer"

    def draw(self, context: Any) -> None:
        layout, settings = split(self.layout), context.view_layer.quell
        layout.column(heading="Denoise").prop(settings, "enabled", text="This Layer")
        if settings.enabled and not is_wanted(context.view_layer):
            draw_text(layout.box(), "It is left alone, since Cycles' switch is off.", "INFO")
            layout.column(heading="Cycles").prop(
                context.view_layer.cycles, "use_denoising", text="Denoising"
            )
        column = layout.column()
        column.active = is_wanted(context.view_layer)
        _draw_passes(column, settings)


def draw_settings(layout: Any, settings: Any) -> None:
    column = layout.column()
    for name in ("quality", "prefilter", "strength", "grain"):
        column.prop(settings, name)
    column = layout.column()
    _draw_passes(column, settings)
    for name in ("alpha", "mattes", "negative", "wrap"):
        column.prop(settings, name)


def draw_button(layout: Any) -> None:
    layout.separator()
    if draw_progress(layout, QUELL_OT_denoise_render):
        return
    layout.operator(QUELL_OT_denoise_render.bl_idname, icon="RENDER_STILL")
    if session.last_summary:
        row = layout.row()
        row.active = False
        draw_text(row, session.last_summary, "NONE", margin=50)


def _draw_subpixels(layout: Any, context: Any) -> None:
    scene, column = context.scene, layout.column()
    column.active = scene.quell.enabled
    column.prop(scene.quell, "subpixels")
    scale, reason = choose(scene, context.view_layer)
    total = traced_samples(layer_samples(scene, context.view_layer), scale)
    text = f"{scale} x {scale}, each with {total // scale**2} of {total} samples"
    if scale > 1 or not scene.quell.subpixels:
        row = column.row()
        row.active = False
        automatic = "" if scene.quell.subpixels else "Automatic: "
        draw_text(row, automatic + (text if scale > 1 else f"none. {reason}."), "NONE")


def _draw_estimate(layout: Any, scene: Any) -> None:
    layout.operator("quell.estimate_samples", icon="TIME")
    if found := estimate.latest(scene):
        box = layout.box()
        draw_text(box, found.summary, "INFO")
        if found.samples < scene.cycles.samples:
            box.operator("quell.apply_estimate", text=f"Use {found.samples} Samples")


def _draw_passes(layout: Any, settings: Any) -> None:
    layout.prop(settings, "pass_menu")
    if settings.pass_menu == "Combined":
        layout.prop(settings, "passes")


classes = (QUELL_PT_render, QUELL_PT_view_layer)
