"""The operator that denoises a baked or loaded image."""

from functools import partial
from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty

from ...denoise_core.errors import QuellError
from ..background import BackgroundOperator, Work

SETTINGS = ("quality", "strength", "grain", "alpha", "wrap")
"""The properties of `scene.quell` that apply to an image."""

CONTENTS = (
    ("auto", "Automatic", "Tell a bake from a picture, and go by the scene's bake type"),
    ("picture", "Picture", "Denoise the whole image at once"),
    ("light", "Light Bake", "Denoise each UV island on its own, with the lightmap weights"),
    ("directional", "Directional Light Bake", "A light bake with values from -1 to 1"),
    ("bake", "Other Bake", "Denoise each UV island on its own, with the ordinary weights"),
)


class QUELL_OT_denoise_image(BackgroundOperator):
    """Denoise this baked or loaded image. Its file stays as it is until you save"""

    bl_idname = "quell.denoise_image"
    bl_label = "Denoise Image"
    # No "UNDO" option, which would record everything but the pixels. `pixels.replace` records them.

    image: StringProperty(  # type: ignore[valid-type]
        name="Image",
        description="Its name. Empty: the Image Editor's image, or else the active bake target",
        options={"SKIP_SAVE"},
    )
    content: EnumProperty(name="Content", items=CONTENTS, options={"SKIP_SAVE"})  # type: ignore[valid-type]

    def prepare(self, context: Any) -> Work:
        from . import denoising

        if bpy.app.is_job_running("OBJECT_BAKE"):  # type: ignore[func-returns-value]
            raise QuellError("A bake is running. Wait for it to finish.")
        image = self._chosen(context)
        settings = {name: getattr(context.scene.quell, name) for name in SETTINGS}
        self._input = denoising.read_input(context, image, self.content, **settings)
        self._image_id = image.session_uid
        return partial(denoising.work, self._input)

    def conclude(self, context: Any, result: Any) -> str:
        import numpy as np

        from . import pixels

        clean, what = result
        image = next((each for each in bpy.data.images if each.session_uid == self._image_id), None)
        noisy = {grid: each.noisy for grid, each in self._input.items()}
        del self._input  # Free the pixels, since Blender keeps the operator for its history.
        now = pixels.read(image) if image else {}
        if now.keys() != noisy.keys() or not all(
            np.array_equal(now[grid], noisy[grid], equal_nan=True) for grid in now
        ):
            raise QuellError("The image changed while it was being denoised. Denoise it again.")
        assert image
        copy = pixels.replace(image, clean)
        done = f"Denoised '{image.name}' as {what}"
        return f"{done}. The old tiles are in '{copy}'" if copy else done

    def _chosen(self, context: Any) -> Any:
        if self.image:
            if self.image not in bpy.data.images:
                raise QuellError(f"There is no image named '{self.image}'.")
            return bpy.data.images[self.image]
        material = getattr(context.active_object, "active_material", None)
        node = material and material.node_tree and material.node_tree.nodes.active
        image = getattr(context, "edit_image", None) or getattr(node, "image", None)
        if image is None:
            raise QuellError("There is no image to denoise. Open one in the Image Editor.")
        return image


classes = (QUELL_OT_denoise_image,)
