"""Camera projections, which Blender does not evaluate again when only a projector's lens changes.

An ordinary render evaluates each frame from nothing. Quell keeps the depsgraph from frame to frame,
so the projection of the first frame would stay.
"""

from functools import partial
from typing import Any

import bpy

from .. import main_thread


def tag_projections() -> bool:
    """Tag objects with an animated UV projector for evaluation, and return whether there are any.

    Call it once the frame is evaluated, since Blender may evaluate a projection before the lens.
    """
    objects: Any = bpy.data.objects
    for each in (found := list(filter(_has_animated_projector, objects))):
        main_thread.call(partial(each.update_tag, refresh={"DATA"}))
    return bool(found)


def _has_animated_projector(thing: Any) -> bool:
    modifiers = (each for each in thing.modifiers if each.type == "UV_PROJECT")
    sources = (each.object for modifier in modifiers for each in modifier.projectors)
    return any(each and each.type == "CAMERA" and each.data.animation_data for each in sources)
