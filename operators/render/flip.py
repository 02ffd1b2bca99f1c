"""Flipping the Image Editor between the denoised render and its noisy picture."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import Context, Operator

from ...denoise_core.errors import QuellError
from . import run

MARK = "quell_noisy_picture_of"


def is_render(image: Any) -> bool:
    return image is not None and image.type == "RENDER_RESULT"


def is_noisy_picture(image: Any) -> bool:
    return image is not None and MARK in image


class QUELL_OT_flip_render(Operator):
    """Flip between the denoised render and the noisy picture of the active view layer"""

    bl_idname = "quell.flip_render"
    bl_label = "Show Noisy"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        image = getattr(context.space_data, "image", None)
        return is_render(image) or is_noisy_picture(image)

    def execute(self, context: Any) -> set[Any]:
        space = context.space_data
        try:
            # Python cannot choose the pass that the editor shows, so it shows another image.
            space.image = _noisy_picture(context) if is_render(space.image) else run.render_result()
        except QuellError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


def _noisy_picture(context: Any) -> Any:
    """It comes from a file, since Blender would ask to save an image that Python had painted."""
    path = Path(bpy.app.tempdir, "Noisy Render.exr")
    subject = repr((str(path), run.identity(context.scene), context.view_layer.name))
    for image in list(filter(is_noisy_picture, bpy.data.images)):
        if image[MARK] == subject:
            return image
        bpy.data.images.remove(image)
    _save_noisy_picture(context.scene, context.view_layer.name, path)
    image = bpy.data.images.load(str(path))
    image.name, image.use_view_as_render, image[MARK] = path.stem, True, subject
    return image


def _save_noisy_picture(scene: Any, layer: str, path: Path) -> None:
    import numpy as np

    from ...denoise_core.files.write import write_passes
    from . import noisy, snapshot, view

    layers = snapshot.take(scene).passes
    layer = layer if layer in layers else next(iter(layers))
    picture = noisy.Originals(next(iter(layers[layer].values())))["Combined"]
    padded = np.zeros((*view.full_size(scene), 4), np.float32)
    if padded[view.region(scene)].shape == picture.shape and not scene.render.use_crop_to_border:
        padded[view.region(scene)] = picture
        picture = padded
    write_passes(path, {(layer, ""): {noisy.noisy_name("Combined"): picture}})


classes = (QUELL_OT_flip_render,)
