"""Renders the scenes with Cycles, and caches the files in a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy

Builder = Callable[[], Any]

SIZE = (256, 160)
STILL_SAMPLES = (8, 64)
STILL_REFERENCE_SAMPLES = 512


def still(folder: Path, build: Builder, samples: int) -> Path:
    """Return an EXR of a scene's passes. Blender has denoised Combined, and Noisy Image is raw."""
    path = folder / f"{build.__name__}_{samples}.exr"
    if not path.exists():
        scene = build()
        store_light_passes(scene)
        render(scene, path, samples, SIZE, denoise=True)
    return path


def store_light_passes(scene: Any) -> None:
    layer = scene.view_layers[0]
    for kind in ("diffuse", "glossy", "transmission"):
        for part in ("direct", "indirect", "color"):
            setattr(layer, f"use_pass_{kind}_{part}", True)
    layer.use_pass_emit = layer.use_pass_environment = True
    layer.cycles.use_pass_volume_direct = layer.cycles.use_pass_volume_indirect = True


def render(
    scene: Any,
    path: Path,
    samples: int,
    size: tuple[int, int],
    denoise: bool,
    depth: str = "32",
    seed: int = 0,
) -> None:
    """Write the current frame as a multilayer EXR with the guide passes."""
    # The seed depends on the sample count, so a reference shares no noise with other renders.
    scene.cycles.samples, scene.cycles.seed = samples, samples + seed
    scene.cycles.use_denoising = denoise
    scene.view_layers[0].cycles.denoising_store_passes = True
    scene.render.resolution_x, scene.render.resolution_y = size
    settings = scene.render.image_settings
    if bpy.app.version >= (5, 0):
        settings.media_type = "MULTI_LAYER_IMAGE"
    settings.file_format, settings.color_depth = "OPEN_EXR_MULTILAYER", depth
    bpy.ops.render.render()
    unfinished = path.with_suffix(".part.exr")
    bpy.data.images["Render Result"].save_render(str(unfinished), scene=scene)
    unfinished.replace(path)
