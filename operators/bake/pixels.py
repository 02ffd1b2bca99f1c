"""An image's pixels, read and replaced so that Undo brings the old ones back."""

from typing import Any

import bpy
import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.filter.arrays import Array
from . import udim

Pixels = dict[udim.Grid | None, Array]
"""An image's pixels: one array under the key None, or one for each size of UDIM tile."""

_ELSEWHERE = {
    "RENDER_RESULT": "the render. Use Denoise Render",
    "COMPOSITING": "the compositor's viewer. Add a Quell Denoise node",
    "MULTILAYER": "a multilayer file. Use Denoise Sequence or the Quell Denoise node",
    "SEQUENCE": "a sequence. Use Denoise Sequence or the Quell Denoise node",
    "MOVIE": "a movie. Use the Quell Denoise node",
}


def read(image: Any) -> Pixels:
    """Read an image's pixels as height x width x channels, with rows bottom-up.

    Float images give linear values, and byte images the values as they are stored.
    """
    width, height = image.size  # Reading the size loads the file, after which its type is known.
    if what := _ELSEWHERE.get(image.type) or _ELSEWHERE.get(image.source):
        raise QuellError(f"'{image.name}' is {what}.")
    if not image.is_editable:
        raise QuellError(f"'{image.name}' is linked from a library. Make it local first.")
    if not width * height:
        raise QuellError(f"'{image.name}' has no pixels. Check its path, {image.filepath}.")
    if image.source == "TILED":
        return dict(udim.read(image).items())
    pixels = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(pixels)
    return {None: pixels.reshape(height, width, -1)}


def replace(image: Any, pixels: Pixels) -> str | None:
    """Replace an image's pixels, so that Undo brings the old ones back.

    Undo cannot restore UDIM tiles, so for those this returns the name of a copy with the old ones.
    """
    if None not in pixels:
        return udim.replace(image, {grid: each for grid, each in pixels.items() if grid})
    _mark_undo_step(image)
    image.pixels.foreach_set(np.ascontiguousarray(pixels[None], np.float32).ravel())
    _mark_undo_step(image)
    image.update()
    image.update_tag()
    return None


def _mark_undo_step(image: Any) -> None:
    """Record the pixels in the undo history, by running Invert on none of the channels.

    Only Blender's own image operators record pixels. Such an undo step includes whatever has
    changed since the step before it.
    """
    # Without a window there is no undo history until a script starts one, and Invert would crash.
    if not bpy.app.background or bpy.ops.ed.undo_history.poll():  # type: ignore[call-arg]
        with bpy.context.temp_override(edit_image=image):
            bpy.ops.image.invert(invert_r=False, invert_g=False, invert_b=False, invert_a=False)
