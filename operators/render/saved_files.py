"""Leaving Quell's extra passes out of the frames that a render writes.

Cycles fills only passes that are in the Render Result, and Blender saves all of those. So they are
taken out of each file once it is written.
"""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from .. import main_thread
from ..cycles import view
from ..cycles.history import history
from ..cycles.passes import GUIDES, NOISY, NOISY_CATCHER, backplate_passes, subpixel_passes
from ..cycles.render import Render, Step
from ..overrides import overridden

# Blender's codecs that OpenImageIO knows by the same name.
_CODECS = "ZIP", "ZIPS", "PIZ", "RLE", "PXR24", "B44", "B44A", "DWAA", "DWAB"


class SavedFiles(Step):
    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._is_animation: bool | None = None
        """Whether this is an animation, or None if the frame has no passes to take out."""
        self._compression, self._undo = "", ExitStack()

    def begin_frame(self) -> None:
        self._is_animation = None

    def finish_scene(self, engine: Any, scene: Any) -> None:
        settings = scene.render.image_settings
        if scene != self.render.scene or settings.file_format != "OPEN_EXR_MULTILAYER":
            return
        layers = engine.get_result().layers
        if not any(_is_extra(scene, a.name, each.name) for a in layers for each in a.passes):
            return
        self._is_animation, self._compression = engine.is_animation, _compression(settings)
        # Save uncompressed: compressing twice would take time, and a lossy codec would lose more.
        if self._compression:
            uncompressed = overridden(settings, exr_codec="NONE")
            main_thread.call(lambda: self._undo.enter_context(uncompressed))

    def end_frame(self) -> None:
        if self._compression:
            main_thread.call(self._undo.close)

    def frame_written(self) -> None:
        if self._is_animation is None:
            return
        from ...denoise_core.files.drop import drop_passes

        scene = self.render.scene
        for name in view.file_views(scene):
            try:
                drop_passes(
                    self._path(name).resolve(), partial(_is_extra, scene), self._compression
                )
            except (QuellError, MemoryError) as error:
                self.render.warn(f"The extra passes stay in the saved frame. {error}")

    def end(self) -> None:
        self.end_frame()

    def _path(self, view_name: str) -> Path:
        scene = self.render.scene
        path = Path(scene.render.frame_path()) if self._is_animation else _still_path(scene)
        if not view_name or len(view.view_names(scene)) == 1:
            return path
        return path.with_stem(path.stem + scene.render.views[view_name].file_suffix)


def _compression(settings: Any) -> str:
    """Return OpenImageIO's name for the scene's codec, or "" if it has none."""
    name = settings.exr_codec.lower() if settings.exr_codec in _CODECS else ""
    return f"{name}:{4.5 * (100 - settings.quality):.0f}" if name.startswith("dwa") else name


def _still_path(scene: Any) -> Path:
    """Return the path of a saved still, which gets no frame number and keeps any `#` marks."""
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
    """Whether a pass is to be taken out of saved frames. Those that the layer asks for stay."""
    layer = scene.view_layers.get(layer_name)
    if layer is None:
        return False
    copies = history().slot(scene).copies.get(layer_name, {})
    if any(name in (each, copies.get(each)) for each in subpixel_passes(scene, layer)):
        return True
    if scene.quell.save_extra_passes:
        return False
    if name in GUIDES:
        return not layer.cycles.denoising_store_passes
    if name == "Vector":
        return not layer.use_pass_vector
    return name in (NOISY, NOISY_CATCHER, *copies.values(), *backplate_passes(scene, layer))


steps = (SavedFiles,)
