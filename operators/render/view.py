"""What a scene's settings say about the picture that it renders."""

import math
from typing import Any

PANORAMA_FIELD = "quell/panorama"


def full_size(scene: Any) -> tuple[int, int]:
    """Height and width, before any render region is cut out."""
    render = scene.render
    percent = render.resolution_percentage
    return render.resolution_y * percent // 100, render.resolution_x * percent // 100


def region(scene: Any) -> tuple[slice, slice]:
    """The rows and columns that are traced."""
    import numpy as np

    render, (height, width) = scene.render, full_size(scene)
    if not render.use_border:
        return slice(0, height), slice(0, width)

    def span(low: float, high: float, count: int) -> slice:
        # Blender rounds down in single precision.
        return slice(*(int(np.float32(edge) * np.float32(count)) for edge in (low, high)))

    return (
        span(render.border_min_y, render.border_max_y, height),
        span(render.border_min_x, render.border_max_x, width),
    )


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
