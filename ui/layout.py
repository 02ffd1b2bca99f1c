"""Pieces that several panels draw."""

from typing import Any

import blf
import bpy

from ..operators.background import running


def split(layout: Any) -> Any:
    layout.use_property_split, layout.use_property_decorate = True, False
    return layout


def draw_progress(layout: Any, operator: type) -> bool:
    """Draw the operator's progress bar if it is running, and return whether it is."""
    if task := running.get(operator.__name__):
        layout.progress(factor=task.fraction, text=f"{task.fraction:.0%} (Esc to stop)")
    return task is not None


def wrapped(text: str, width: float) -> list[str]:
    """Break a text into lines of at most so many pixels, in the interface's font."""
    preferences: Any = bpy.context.preferences
    blf.size(0, preferences.ui_styles[0].widget.points * preferences.system.ui_scale)
    lines: list[str] = []
    for word in text.split():
        if lines and blf.dimensions(0, f"{lines[-1]} {word}")[0] <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def draw_text(layout: Any, text: str, icon: str, margin: int = 80) -> None:
    """Draw wrapped text, since labels do not wrap. `margin` is the width that is not for text."""
    context: Any = bpy.context
    scale = context.preferences.system.ui_scale
    width = context.region.width - margin * scale if context.region else float("inf")
    column = layout.column(align=True)
    for index, line in enumerate(wrapped(text, width)):
        column.label(
            text=line, icon="BLANK1" if index and icon != "NONE" else icon, translate=False
        )
