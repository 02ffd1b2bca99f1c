"""Quell's panels in the Render and View Layer properties."""

from importlib import import_module
from typing import Any

from bpy.types import Context, Panel

from ..operators import session
from ..operators.cycles.passes import is_denoised
from ..operators.render.button import QUELL_OT_denoise_render
from ..operators.render.checks import notices
from ..operators.render.scale import choose
from ..operators.settings import estimate
from ..operators.settings.scene import is_wanted
from ..operators.stages.choice import render_summary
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
    bl_parent_id = "CYCLES_RENDER_PT_sampling_render"

    def draw(self, context: Any) -> None:
        layout, settings = split(self.layout), context.scene.quell
        layout.prop(settings, "every_render", text="Every Render")
        layout.prop(settings, "temporal", text="Temporal")
        summary = f"{render_summary(context.scene, context.view_layer)}."
        if is_denoised(context.scene, context.view_layer) and context.scene.cycles.use_denoising:
            summary += " Cycles' Denoise is only the fallback for machines without Quell."
        _draw_dimmed(layout, summary)
        for notice in notices(context.scene):
            draw_text(layout.box(), notice, "ERROR")
        if not settings.enabled:
            draw_button(layout)
        elif settings.temporal:
            layout.operator("quell.preview_frame", icon="RENDER_STILL")


class SubPanel(CyclesPanel):
    bl_context = "render"
    bl_parent_id = QUELL_PT_render.__name__
    bl_options = {"DEFAULT_CLOSED"}


class QUELL_PT_picture(SubPanel):
    bl_label = "Picture"

    def draw(self, context: Any) -> None:
        layout, scene = split(self.layout), context.scene
        column = layout.column()
        column.active = scene.quell.enabled
        column.prop(scene.quell, "subpixel_menu")
        if reason := choose(scene, context.view_layer).reason:
            _draw_dimmed(column, f"{reason}.")
        draw_picture_settings(layout, scene.quell)
        _draw_estimate(layout, scene)


class QUELL_PT_passes(SubPanel):
    bl_label = "Passes"

    def draw(self, context: Any) -> None:
        layout, settings = split(self.layout), context.scene.quell
        draw_pass_settings(layout, settings)
        layout.column(heading="Save").prop(settings, "save_extra_passes", text="Extra Passes")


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


def draw_picture_settings(layout: Any, settings: Any) -> None:
    column = layout.column()
    for name in ("quality", "prefilter", "strength", "grain", "wrap"):
        column.prop(settings, name)


def draw_pass_settings(layout: Any, settings: Any) -> None:
    column = layout.column()
    _draw_passes(column, settings)
    for name in ("alpha", "mattes", "negative"):
        column.prop(settings, name)


def draw_button(layout: Any) -> None:
    layout.separator()
    if draw_progress(layout, QUELL_OT_denoise_render):
        return
    layout.operator(QUELL_OT_denoise_render.bl_idname, icon="RENDER_STILL")
    if session.last_summary:
        _draw_dimmed(layout, session.last_summary)


def _draw_dimmed(layout: Any, text: str) -> None:
    row = layout.row()
    row.active = False
    draw_text(row, text, "NONE", margin=50)


def _draw_estimate(layout: Any, scene: Any) -> None:
    layout.operator("quell.estimate_samples", icon="TIME")
    if reason := estimate.obstacle():
        _draw_dimmed(layout, reason)
    if found := estimate.latest(scene):
        box = layout.box()
        draw_text(box, found.summary, "INFO")
        if found.samples < scene.cycles.samples:
            box.operator("quell.apply_estimate", text=f"Use {found.samples} Samples")
            _draw_dimmed(box, estimate.side_effects(scene, found.samples))


def _draw_passes(layout: Any, settings: Any) -> None:
    layout.prop(settings, "pass_menu")
    if settings.pass_menu == "Combined":
        layout.prop(settings, "passes")


def _draw_in_cycles_box(panel: Any, context: Any) -> None:
    if is_denoised(context.scene, context.view_layer):
        text = "Quell denoises instead. These settings are for machines without Quell."
        draw_text(panel.layout.box(), text, "INFO")


classes = (QUELL_PT_render, QUELL_PT_picture, QUELL_PT_passes, QUELL_PT_view_layer)


def register() -> None:
    _cycles_box().prepend(_draw_in_cycles_box)


def unregister() -> None:
    _cycles_box().remove(_draw_in_cycles_box)


def _cycles_box() -> Any:
    return import_module("cycles.ui").CYCLES_RENDER_PT_sampling_render_denoise
