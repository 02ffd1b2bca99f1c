"""What a scene's settings say about the picture that it renders."""

import math
import re
from collections.abc import Mapping
from typing import Any

import bpy

PANORAMA_FIELD = "quell/panorama"
CAMERA_NAME = "{camera_name}"
"""In an output path, Blender replaces this with the name of each frame's camera."""

Region = tuple[slice, slice]
WHOLE = (slice(None), slice(None))

Border = Mapping[str, float]
"""A render region, as the properties of `scene.render` that make it."""
NO_BORDER: Border = {"use_border": False}
_EDGES = "border_min_y", "border_max_y", "border_min_x", "border_max_x"


def full_size(scene: Any) -> tuple[int, int]:
    """Return the frame's height and width, before any render region is cut out."""
    render = scene.render
    percent = render.resolution_percentage
    return render.resolution_y * percent // 100, render.resolution_x * percent // 100


def border_of(scene: Any) -> Border:
    names = "use_border", "use_crop_to_border", *_EDGES
    return {n: getattr(scene.render, n) for n in names} if scene.render.use_border else NO_BORDER


def is_padded(border: Border) -> bool:
    """Whether Blender fills the region up to the full size once it is traced."""
    return bool(border["use_border"] and not border["use_crop_to_border"])


def region(scene: Any, border: Border | None = None) -> Region:
    """Return the rows and columns that are traced, with this border or else with the scene's."""
    import numpy as np

    border, (height, width) = border or border_of(scene), full_size(scene)
    if not border["use_border"]:
        return slice(0, height), slice(0, width)

    def span(edges: tuple[str, str], count: int) -> slice:
        # Blender rounds down in single precision.
        return slice(*(int(np.float32(border[edge]) * np.float32(count)) for edge in edges))

    return span(_EDGES[:2], height), span(_EDGES[2:], width)


def view_names(scene: Any) -> list[str]:
    render = scene.render
    if not render.use_multiview:
        return [""]
    views = render.stereo_views if render.views_format == "STEREO_3D" else render.views
    return [view.name for view in views if view.use] or [""]


def is_panorama(scene: Any) -> bool:
    """Whether the left and right edges of the picture meet."""
    camera = scene.camera.data if scene.camera and scene.camera.type == "CAMERA" else None
    return (
        camera is not None
        and (camera.type, camera.panorama_type) == ("PANO", "EQUIRECTANGULAR")
        and abs(camera.longitude_max - camera.longitude_min) > math.tau - 1e-3
        and region(scene)[1] == slice(0, full_size(scene)[1])
    )


def defocus(scene: Any, camera: Any) -> float:
    """Return the diameter, in pixels, of the disc that depth of field makes of a distant point."""
    if camera.type != "CAMERA" or not camera.data.dof.use_dof:
        return 0
    optics, dof, distance = camera.data, camera.data.dof, camera.data.dof.focus_distance
    if target := dof.focus_object:
        distance = (target.matrix_world.translation - camera.matrix_world.translation).length
    angle = optics.lens / 1000 / max(dof.aperture_fstop * distance, 1e-6)
    return float(angle * optics.lens / optics.sensor_width * max(full_size(scene)))


def output_pattern(scene: Any, view: str = "") -> tuple[str, int, str]:
    """Split a frame's path into the text before its number, the number of digits, and the rest."""
    first, second = (scene.render.frame_path(frame=number, view=view) for number in (0, 1))
    end = 1 + max(at for at, letter in enumerate(first) if letter != second[at])
    marks = re.findall("#+", bpy.path.basename(scene.render.filepath))
    digits = len(marks[-1]) if marks else 4
    return first[: end - digits], digits, first[end:]


def camera_at(scene: Any, frame: int) -> Any:
    """Return a frame's camera: that of the last marker up to it, or else of the first marker."""
    cuts = [m for m in scene.timeline_markers if m.camera and not m.camera.hide_render]
    passed = [each for each in cuts if each.frame <= frame]
    if not cuts:
        return scene.camera
    return (max if passed else min)(passed or cuts, key=lambda each: each.frame).camera


def file_views(scene: Any) -> list[str]:
    """List the views that get a file each, or just "" if they share one."""
    return view_names(scene) if scene.render.image_settings.views_format == "INDIVIDUAL" else [""]
