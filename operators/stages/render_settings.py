"""The settings that shape traced pixels, without those of the machine and of denoising."""

from typing import Any

from ..cycles import view
from ..cycles.contents import animated_paths
from ..cycles.passes import is_denoised

_BOUNCES = "max", "diffuse", "glossy", "transmission", "volume", "transparent_max"
_OF_THE_SCENE = {
    "cycles": (
        *("samples", "use_adaptive_sampling", "adaptive_threshold", "adaptive_min_samples"),
        *("time_limit", *(f"{kind}_bounces" for kind in _BOUNCES), "use_fast_gi", "blur_glossy"),
        *("sample_clamp_direct", "sample_clamp_indirect"),
        *("caustics_reflective", "caustics_refractive"),
        *("film_exposure", "film_transparent_glass", "pixel_filter_type", "filter_width"),
    ),
    "render": (
        *("film_transparent", "use_motion_blur", "motion_blur_shutter"),
        *("pixel_aspect_x", "pixel_aspect_y"),
    ),
    "quell": ("subpixels",),
}


def render_settings(scene: Any, layer: Any) -> dict[str, object]:
    """Return the settings that shape the pixels, keyed by their data paths or by a description."""
    rows, columns = view.region(scene)
    by_cycles = scene.cycles.use_denoising and layer.cycles.use_denoising
    return {
        "the resolution": "{1} x {0}".format(*view.full_size(scene)),
        "the region": f"{columns.start}-{columns.stop} x {rows.start}-{rows.stop}",
        "the list of views": ", ".join(view.view_names(scene)) or "empty",
        "the camera": scene.camera and scene.camera.name,
        "denoising with Quell": "on" if is_denoised(scene, layer) else "off",
        "Cycles' own denoiser": "on" if by_cycles and not is_denoised(scene, layer) else "off",
        layer.path_from_id("samples"): layer.samples,
    } | {
        f"{group}.{name}": getattr(getattr(scene, group), name)
        for group, names in _OF_THE_SCENE.items()
        for name in names
    }


def animated(scene: Any, layer: Any) -> list[str]:
    """List the render settings that may differ from frame to frame."""
    paths = animated_paths(scene)
    if any(marker.camera for marker in scene.timeline_markers):
        paths.add("the camera")
    if any(path.startswith("render.border") for path in paths):
        paths.add("the region")
    return sorted(paths.intersection(render_settings(scene, layer)))
