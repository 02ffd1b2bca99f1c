"""Which stage a render is."""

import os
from typing import Any

import bpy

from .. import main_thread, session
from ..cycles.passes import is_denoised
from ..cycles.render import RefusedError, Render, Step
from ..cycles.tracer import Tracer
from ..render.every_render import EveryRender
from ..render.scale import choose
from ..settings.scene import STAGES
from .finish import Finish
from .trace import Trace

VARIABLE = "QUELL_STAGE"


class Request:
    stage: str | None = None
    """What a button has asked of the next render."""


class _Unknown(Step):
    def supplies_pixels(self, scene: Any) -> bool:
        return True

    def render_layer(self, tracer: Tracer) -> bool:
        raise RefusedError(f"{VARIABLE} is {os.environ[VARIABLE]!r}. Give {', '.join(STAGES)}.")


def stage_of(scene: Any) -> str:
    return os.environ.get(VARIABLE, "").strip().lower() or str(scene.quell.stage)


def outlook(scene: Any, layer: Any) -> str:
    """What a render will do, in one line."""
    if (stage := stage_of(scene)) != "whole":
        return "Animations are " + ("only traced" if stage == "trace" else "finished from traces")
    if not is_denoised(scene, layer):
        by_cycles = scene.cycles.use_denoising and layer.cycles.use_denoising
        return "Cycles denoises renders" if by_cycles else "Renders stay noisy"
    scale, radius = choose(scene, layer).scale, scene.quell.temporal
    pixels = f"{scale} x {scale} subpixels" if scale > 1 else "whole pixels"
    return f"Denoises {pixels}" + (f", over {2 * radius + 1} frames" if radius else "")


def _step(render: Render) -> Step:
    if render.nested or render.is_errand or render.scene.render.engine != "CYCLES":
        return EveryRender(render)
    request = session.per_file(Request)
    stage, request.stage = request.stage or stage_of(render.scene), None
    if stage == "whole" or main_thread.call(_is_render_image):
        return EveryRender(render)
    return {"trace": Trace, "finish": Finish}.get(stage, _Unknown)(render)


def _is_render_image() -> bool:
    """An artist who presses F12 wants to see the scene, and to keep the shot's trace files."""
    windows = (window for manager in bpy.data.window_managers for window in manager.windows)
    running: Any = (each for window in windows for each in window.modal_operators)
    # The latest comes first. That of an earlier render stays until the mouse moves.
    latest = next((each for each in running if each.bl_idname == "RENDER_OT_render"), None)
    return bool(latest and not latest.properties.animation)


steps = (_step,)
