"""Failing a frame: its noisy passes go to a rescue file, and nothing to the output path."""

import secrets
import tempfile
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..headless import fail_the_run
from .history import history
from .render import RefusedError
from .result import result_of

FOLDER = "quell_rescue"


def fail_frame(engine: Any, scene: Any, error: QuellError, *, by_script: bool) -> None:
    """Fail the frame, so that Blender writes nothing and stops an animation.

    Call it from `render_frame_finish`.
    """
    opening = f"Quell could not denoise frame {scene.frame_current}."
    whereabouts = "" if isinstance(error, RefusedError) else _whereabouts(engine, scene)
    fail_the_run(unless_caught=opening if by_script else "")
    # Of all the ways to fail, only an error report keeps Blender from saving the noisy frame.
    engine.report({"ERROR"}, f"{opening} {error} {whereabouts}".strip())


def _whereabouts(engine: Any, scene: Any) -> str:
    try:
        return f"The noisy passes are saved in {_rescue(engine, scene)}"
    except (QuellError, OSError, MemoryError, ImportError) as obstacle:
        return f"Its passes are in the Render Result, but could not be saved: {obstacle}"


def _rescue(engine: Any, scene: Any) -> Path:
    from ...denoise_core.files.write import write_passes
    from .noisy import originals

    # Save only the originals: without a record, noisy copies would look like an artist's passes.
    copies = history().slot(scene).copies
    layers = {
        (layer, view): originals(passes, copies.get(layer, {}))
        for layer, views in result_of(engine).items()
        for view, passes in views.items()
    }
    name = f"{bpy.path.clean_name(scene.name)}_{scene.frame_current:04d}_{secrets.token_hex(4)}.exr"

    def save_in(parent: Path) -> Path:
        write_passes(parent / FOLDER / name, layers, {"Frame": str(scene.frame_current)})
        return parent / FOLDER / name

    try:
        return save_in(Path(scene.render.frame_path()).absolute().parent)
    except (QuellError, OSError):
        # Use the system's temporary folder, since Blender deletes its own on exit.
        return save_in(Path(tempfile.gettempdir()))
