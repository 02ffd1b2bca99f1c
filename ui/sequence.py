"""Where Denoise Sequence is found: below the Quell panel, and in the Render menu."""

from typing import Any

import bpy
from bpy.types import Context, Panel

from ..operators.sequence import QUELL_OT_denoise_sequence
from .layout import draw_progress
from .panels import QUELL_PT_render


class QUELL_PT_sequence(Panel):
    bl_label = "Frames on Disk"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_parent_id = QUELL_PT_render.__name__

    def draw(self, context: Context) -> None:
        if not draw_progress(self.layout, QUELL_OT_denoise_sequence):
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
