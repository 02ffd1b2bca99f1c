"""Choosing the stage of a render, and the step that carries it out."""

import os
from typing import Any

import bpy

from .. import main_thread, session
from ..cycles.passes import is_denoised
from ..cycles.render import RefusedError, Render, Step
from ..cycles.tracer import Tracer
from ..render.every_render import EveryRender
from ..render.frames import listed_frames
from ..render.preview import Preview
from ..render.scale import choose
from ..settings.scene import STAGES
from .finish import Finish
from .trace import NothingToTrace, Trace

VARIABLE = "QUELL_STAGE"
_ALL_STAGES = *STAGES, "retake"
"""The values of `QUELL_STAGE`. A retake is asked for each time, so a scene cannot store it."""
PREVIEW = "preview"


class Request:
    """What a button has asked of the next render."""

    stage: str | None = None
    """A stage, or `PREVIEW`."""
    frames: range | None = None


class _Refused(Step):
    def __init__(self, render: Render, reason: str) -> None:
        super().__init__(render)
        self._reason = reason
        # Blender opens a movie before its first frame, which would empty the one that is there.
        render.copy_with(filepath=f"{bpy.app.tempdir}refused")

    def supplies_pixels(self, scene: Any) -> bool:
        return True

    def render_layer(self, tracer: Tracer) -> bool:
        raise RefusedError(self._reason)


def stage_of(scene: Any) -> str:
    return os.environ.get(VARIABLE, "").strip().lower() or str(scene.quell.stage)


def render_summary(scene: Any, layer: Any) -> str:
    """Say in one line what a render will do."""
    if (stage := stage_of(scene)) not in _ALL_STAGES:
        return f"Animations are refused, since {VARIABLE} names no stage"
    if stage != "whole":
        return "Animations are " + ("finished from traces" if stage == "finish" else "only traced")
    if not is_denoised(scene, layer):
        by_cycles = scene.cycles.use_denoising and layer.cycles.use_denoising
        return "Cycles denoises renders" if by_cycles else "Renders stay noisy"
    scale, radius = choose(scene, layer).scale, scene.quell.temporal
    pixels = f"{scale} x {scale} subpixels" if scale > 1 else "whole pixels"
    return f"Denoises {pixels}" + (f", over {2 * radius + 1} frames" if radius else "")


def _step(render: Render) -> Step:
    if render.nested or render.is_started_by_quell or render.scene.render.engine != "CYCLES":
        return EveryRender(render)
    scene, request = render.scene, session.per_file(Request)
    stage, frames = request.stage or stage_of(scene), request.frames
    is_preview, request.stage, request.frames = request.stage == PREVIEW, None, None
    if is_preview:
        return Preview(render)
    if stage == "whole" or main_thread.call(_is_render_image):
        return EveryRender(render)
    if stage not in _ALL_STAGES:
        known = ", ".join(_ALL_STAGES)
        return _Refused(render, f"{VARIABLE} is {os.environ[VARIABLE]!r}. Give {known}.")
    if stage != "finish":
        return NothingToTrace(render) if _is_an_edit(scene) else Trace(render, stage, frames)
    if scene.render.is_movie_format and listed_frames(render)[1:]:
        reason = "With -f, Blender writes the video anew for each frame. Give -s, -e and -a."
        return _Refused(render, reason)
    return EveryRender(render) if _is_an_edit(scene) else Finish(render)


def _is_an_edit(scene: Any) -> bool:
    """Whether the picture comes from the sequencer, whose scene strips are rendered whole."""
    editor = scene.sequence_editor if scene.render.use_sequencer else None
    return any(each.type != "SOUND" for each in (editor.strips if editor else ()))


def _is_render_image() -> bool:
    """Whether the render is a still started from the window, which ignores the stage.

    An artist who presses F12 wants to see the scene, and to keep the shot's trace files.
    """
    windows = (window for manager in bpy.data.window_managers for window in manager.windows)
    running: Any = (each for window in windows for each in window.modal_operators)
    # The latest operator comes first. That of an earlier render stays until the mouse moves.
    latest = next((each for each in running if each.bl_idname == "RENDER_OT_render"), None)
    return bool(latest and not latest.properties.animation)


steps = (_step,)
