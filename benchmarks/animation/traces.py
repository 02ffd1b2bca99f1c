"""Frames as the add-on traces them for temporal denoising, kept as arrays to denoise them later."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np

from denoise_core.filter.arrays import Array
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles

from ..blender_host import ADDON

RADIUS = 2
PASSES = {"color": "Combined", "albedo": "Denoising Albedo", "normal": "Denoising Normal"}


def trace(scene: Any, numbers: Sequence[int], samples: int, subpixels: int) -> dict[str, Array]:
    """These frames and their neighbours, stacked, by the roles of their passes.

    It needs `blender_host.installed`. With 0, the subpixels are automatic.
    """
    import bpy

    frames: dict[int, dict[str, Array]] = {}

    def keep(runner: Any, options: Any, window: Any, monitor: Any) -> dict[str, Array]:
        for buffers in (each.buffers for each in (window.own, *window.neighbours)):
            names = PASSES | ({"vector": "Vector"} if buffers.roles.vector else {})
            frames[buffers.number] = {key: np.array(buffers.traced(n)) for key, n in names.items()}
        return {"Combined": window.own.buffers.noisy("Combined")}

    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.enabled, scene.quell.temporal, scene.quell.subpixels = True, RADIUS, subpixels
    scene.cycles.samples, scene.cycles.seed, scene.cycles.use_denoising = samples, 0, True
    scene.render.use_persistent_data = False  # Frees what earlier renders with other passes left.
    scene.render.use_persistent_data = True
    scene.frame_start, scene.frame_end = min(numbers), max(numbers)
    pipeline = import_module(f"{ADDON}.denoise_core.pipeline")
    with TemporaryDirectory() as folder, mock.patch.object(pipeline, "_denoise", keep):
        scene.render.filepath = f"{folder}/"
        bpy.ops.render.render(animation=True)
    scene.quell.enabled = False
    shot = [frames[number] for number in range(min(numbers) - RADIUS, max(numbers) + RADIUS + 1)]
    return {role: np.stack([frame[role] for frame in shot]) for role in shot[0]}


def as_frames(traced: Mapping[str, Array], width: int, first: int = 0) -> list[RenderBuffers]:
    """What `trace` gave, for an output of this width."""
    roles: dict[str, Any] = {role: role for role in (*PASSES, "vector") if role in traced}
    scale = traced["color"].shape[2] // width
    fine = PixelFilter.of(Options.of(subpixels=scale, threads=1)) if scale > 1 else None
    return [
        RenderBuffers(
            {role: traced[role][index].astype(np.float32) for role in roles},
            Roles(**roles),
            first + index,
            pixel_filter=fine,
        )
        for index in range(len(traced["color"]))
    ]
