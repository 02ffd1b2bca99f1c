"""Leaving Quell's extra passes out of the frames that a render writes.

Cycles fills only passes that are in the Render Result, and Blender saves all of those. So they are
taken out of each file once it is written.
"""

import re
from pathlib import Path
from typing import Any

from ...denoise_core.errors import QuellError
from ..cycles import view
from ..cycles.passes import GUIDES
from ..cycles.render import Step


class SavedFiles(Step):
    _is_animation: bool | None = None
    """None unless Cycles has rendered this frame."""

    def begin_frame(self) -> None:
        self._is_animation = None

    def finish_scene(self, engine: Any, scene: Any) -> None:
        if scene == self.render.scene:
            self._is_animation = engine.is_animation

    def frame_written(self) -> None:
        scene = self.render.scene
        is_multilayer = scene.render.image_settings.file_format == "OPEN_EXR_MULTILAYER"
        if scene.quell.save_extra_passes or self._is_animation is None or not is_multilayer:
            return
        from ...denoise_core.files.drop import drop_passes

        for name in view.file_views(scene):
            try:
                drop_passes(self._path(name), lambda *which: _is_extra(scene, *which))
            except (QuellError, MemoryError) as error:
                self.render.warn(f"The extra passes stay in the saved frame. {error}")

    def _path(self, view_name: str) -> Path:
        settings = self.render.scene.render
        if self._is_animation:
            return Path(settings.frame_path(view=view_name))
        # A still gets no number, and keeps any marks for one.
        before, _, after = view.output_pattern(self.render.scene, view_name)
        marks = re.findall("#+", Path(settings.filepath).name)
        return Path(before + (marks[-1] if marks else "") + after)


def _is_extra(scene: Any, layer_name: str, name: str) -> bool:
    """Passes that the view layer asks for stay."""
    layer = scene.view_layers.get(layer_name)
    if layer is None:
        return False
    if name in GUIDES:
        return not layer.cycles.denoising_store_passes
    return name.startswith("Noisy ") or (name == "Vector" and not layer.use_pass_vector)


steps = (SavedFiles,)
