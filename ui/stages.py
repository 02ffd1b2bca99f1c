"""The stages below the Quell panel, and a render's progress in the status bar."""

from typing import Any

import bpy
from bpy.types import Context

from ..operators import session
from ..operators.render.progress import StatusLine
from ..operators.stages.choice import VARIABLE, stage_of
from ..operators.stages.commands import (
    QUELL_OT_finish_shot,
    QUELL_OT_retake_frames,
    QUELL_OT_trace_shot,
)
from ..operators.stages.folder import shot_bytes, traces_path
from .layout import draw_text, split
from .panels import SubPanel


class QUELL_PT_stages(SubPanel):
    bl_label = "Farm"

    def draw(self, context: Any) -> None:
        layout, scene = split(self.layout), context.scene
        layout.prop(scene.quell, "stage")
        if (stage := stage_of(scene)) != scene.quell.stage:
            draw_text(layout.box(), f"{VARIABLE} makes it {stage}.", "INFO")
        layout.prop(scene.quell, "traces", placeholder=traces_path(scene).name)
        row, gigabytes = layout.row(), shot_bytes(scene) / 1e9
        row.active = False
        size = f"{gigabytes:.1f} GB" if gigabytes >= 1 else f"{max(gigabytes * 1000, 1):.0f} MB"
        row.label(text=f"The shot will take about {size}")
        row = layout.row(align=True)
        row.operator(QUELL_OT_trace_shot.bl_idname, icon="RENDER_ANIMATION")
        row.operator(QUELL_OT_finish_shot.bl_idname, icon="CHECKMARK")
        layout.operator(QUELL_OT_retake_frames.bl_idname, icon="FILE_REFRESH")


def _draw_status(header: Any, context: Context) -> None:
    if (line := session.per_file(StatusLine)).text:
        header.layout.label(text=f"Quell: {line.text}")
        header.layout.progress(factor=line.share, text=f"{line.share:.0%} in all")


classes = (QUELL_PT_stages,)


def register() -> None:
    bpy.types.STATUSBAR_HT_header.append(_draw_status)


def unregister() -> None:
    bpy.types.STATUSBAR_HT_header.remove(_draw_status)
