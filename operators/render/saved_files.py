"""Leaving Quell's extra passes out of the frames that a render writes.

Cycles fills only passes that are in the Render Result, and Blender saves all of those. So they are
taken out of each file once it is written.
"""

import re
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..cycles import view
from ..cycles.history import history
from ..cycles.passes import GUIDES, NOISY, NOISY_CATCHER, SAMPLE_COUNT, backplate_passes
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
                drop_passes(self._path(name).resolve(), lambda *which: _is_extra(scene, *which))
            except (QuellError, MemoryError) as error:
                self.render.warn(f"The extra passes stay in the saved frame. {error}")

    def _path(self, view_name: str) -> Path:
        scene = self.render.scene
        path = Path(scene.render.frame_path()) if self._is_animation else _still_path(scene)
        if not view_name or len(view.view_names(scene)) == 1:
            return path
        return path.with_stem(path.stem + scene.render.views[view_name].file_suffix)


def _still_path(scene: Any) -> Path:
    """A still gets no number, and keeps any marks for one."""
    before, _, after = view.output_pattern(scene)
    if marks := re.findall("#+", bpy.path.basename(scene.render.filepath)):
        return Path(before + marks[-1] + after)
    # Blender keeps an extension that is right, and replaces that of another format.
    extension = Path(before).suffix
    if not after or extension.lower() == after:
        return Path(before)
    is_known = extension.lower() in bpy.path.extensions_image  # type: ignore[attr-defined]
    return Path((before.removesuffix(extension) if is_known else before) + after)


def _is_extra(scene: Any, layer_name: str, name: str) -> bool:
    """Passes that the view layer asks for stay."""
    layer = scene.view_layers.get(layer_name)
    if layer is None:
        return False
    if name in GUIDES:
        return not layer.cycles.denoising_store_passes
    if name == SAMPLE_COUNT:
        return not layer.cycles.pass_debug_sample_count
    if name == "Vector":
        return not layer.use_pass_vector
    copies = history().slot(scene).copies.get(layer_name, {}).values()
    return name in (NOISY, NOISY_CATCHER, *copies, *backplate_passes(scene, layer))


steps = (SavedFiles,)
