"""Where Denoise Sequence is found: below the Quell panel, and in the Render menu."""

from typing import Any

import bpy
from bpy.types import Context

from ..operators.sequence import QUELL_OT_denoise_sequence
from .layout import draw_progress
from .panels import SubPanel, draw_button


class QUELL_PT_sequence(SubPanel):
    bl_label = "After Rendering"

    def draw(self, context: Any) -> None:
        if context.scene.quell.enabled:  # Otherwise the main panel has the button.
            draw_button(self.layout)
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
