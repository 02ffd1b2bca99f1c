"""Where Denoise Sequence is found: below the Quell panel, and in the Render menu."""

from typing import Any

import bpy
from bpy.types import Context, Panel

from ..operators.background import jobs
from ..operators.sequence import QUELL_OT_denoise_sequence
from .panels import QUELL_PT_render


class QUELL_PT_sequence(Panel):
    bl_label = "Frames on Disk"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_parent_id = QUELL_PT_render.__name__

    def draw(self, context: Context) -> None:
        layout: Any = self.layout
        if job := jobs.get(QUELL_OT_denoise_sequence.__name__):
            layout.progress(factor=job.fraction, text=f"{job.fraction:.0%} (Esc to stop)")
        else:
            _draw_button(self, context)


def _draw_button(owner: Any, context: Context) -> None:
    owner.layout.operator_context = "INVOKE_DEFAULT"
    owner.layout.operator(
        QUELL_OT_denoise_sequence.bl_idname, text="Denoise Sequence...", icon="RENDER_ANIMATION"
    )


def _draw_menu(menu: Any, context: Context) -> None:
    menu.layout.separator()
    _draw_button(menu, context)


classes = (QUELL_PT_sequence,)


def register() -> None:
    bpy.types.TOPBAR_MT_render.append(_draw_menu)


def unregister() -> None:
    bpy.types.TOPBAR_MT_render.remove(_draw_menu)
