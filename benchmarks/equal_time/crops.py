"""Renders crops of 1080p frames, and caches each in a folder with its render time.

Quell's renders are cached before denoising, so that the current code denoises them.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array

from ..blender_host import ADDON, timed
from ..quality import kit, scenes
from ..quality.renders import render
from ..quality.traces import denoised, recorded

WIDTH, HEIGHT = 96, 64
FRAME_PIXELS = 1920 * 1080
ARTISTS = Path(__file__).resolve().parents[3] / "shared" / "data" / "scenes"


class Crop(NamedTuple):
    scene: str
    """The name of an artist's .blend file, or of a function in `quality.scenes`."""
    name: str
    x: float
    y: float


CROPS = (
    Crop("classroom", "legs", 0.50, 0.2),
    Crop("classroom", "door", 0.745, 0.55),
    Crop("staircase", "banister", 0.35, 0.68),
    Crop("spaceship", "engine", 0.7, 0.45),
    Crop("creature", "hair", 0.52, 0.62),
    Crop("staircase", "floor", 0.5, 0.12),
    Crop("spaceship", "canopy", 0.41, 0.55),
    Crop("glassware", "glass", 0.42, 0.5),
    Crop("classroom", "projector", 0.6, 0.8),
    Crop("staircase", "chair", 0.55, 0.36),
    Crop("foliage", "leaves", 0.5, 0.5),
    Crop("fog", "mist", 0.5, 0.5),
)
TUNING = CROPS[:8]
"""The crops that settings are tuned on."""


@dataclass(frozen=True)
class Mode:
    denoiser: str
    """Quell, Blender or none."""
    samples: int
    threshold: float = 0
    """The noise threshold of adaptive sampling. 0 turns it off."""
    subpixels: int = 0
    seed: int = 0


class Rendered(NamedTuple):
    pixels: Array
    seconds: float
    """The CPU time of the render, without Quell's denoising."""
    scale: int


@cache
def rendered(folder: Path, crop: Crop, mode: Mode) -> Rendered:
    path = folder / f"{crop.name} {' '.join(map(str, vars(mode).values()))}.npz"
    if not path.exists():
        np.savez(path, **measure(path.with_suffix(".exr"), open_scene(crop), mode))
    kept = dict(np.load(path))
    return Rendered(pixels_of(kept), float(kept["seconds"]), int(kept.get("scale", 1)))


def pixels_of(measured: Mapping[str, Array]) -> Array:
    return measured["pixels"] if "pixels" in measured else denoised(measured)


def open_scene(crop: Crop) -> Any:
    if hasattr(scenes, crop.scene):
        scene = getattr(scenes, crop.scene)()
        while scene.view_layers[0].lightgroups:
            bpy.ops.scene.view_layer_remove_lightgroup()
    else:
        kit.new_scene(kit.WHITE)  # Resets Blender, which disables the add-on.
        bpy.ops.wm.open_mainfile(filepath=str(ARTISTS / f"{crop.scene}.blend"))
        scene = bpy.context.scene
    settings = scene.render
    settings.use_border = settings.use_crop_to_border = True
    for axis, centre, side in (("x", crop.x, WIDTH), ("y", crop.y, HEIGHT)):
        length = getattr(settings, f"resolution_{axis}")
        start = round(centre * length - side / 2) + 0.5  # Blender rounds down.
        setattr(settings, f"border_min_{axis}", start / length)
        setattr(settings, f"border_max_{axis}", (start + side) / length)
    return scene


def switch_on(scene: Any, mode: Mode) -> None:
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.enabled, scene.quell.subpixels = True, mode.subpixels


def measure(path: Path, scene: Any, mode: Mode) -> dict[str, Any]:
    cycles, size = scene.cycles, (scene.render.resolution_x, scene.render.resolution_y)
    cycles.use_adaptive_sampling, cycles.adaptive_threshold = bool(mode.threshold), mode.threshold
    if mode.denoiser == "Quell":
        switch_on(scene, mode)
    with recorded() as traces:
        start = time.process_time()
        render(scene, path, mode.samples, size, mode.denoiser != "none", seed=mode.seed)
        seconds = time.process_time() - start
    pixels = read_passes(path)[scene.view_layers[0].name, ""]["Combined"]
    return {"seconds": seconds, **traces.get(scene.frame_current, {"pixels": pixels})}


def empty_frame(folder: Path, mode: Mode) -> tuple[float, float]:
    """Return the CPU seconds of a nearly empty frame: in total, and in Quell's networks."""
    path = folder / f"empty {mode.denoiser} {mode.samples} {mode.subpixels}.npy"
    if not path.exists():
        scene = kit.new_scene(kit.WHITE)
        kit.camera((0, 0, 0), (0, 1, 0))
        # A thin post puts direct light in every band. Quell would otherwise skip denoising it.
        kit.shape("cube", (0, 5, 0), (0.002, 0.002, 5), kit.matte((0.5, 0.5, 0.5)))
        scene.cycles.samples, scene.cycles.use_denoising = mode.samples, mode.denoiser != "none"
        if mode.denoiser == "Quell":
            switch_on(scene, mode)
        backend = import_module(f"{ADDON}.denoise_core.backends.cpu.backend").Cpu
        with timed(backend, "run", time.process_time) as networks:
            start = time.process_time()
            bpy.ops.render.render()
            np.save(path, [time.process_time() - start, sum(networks)])
    whole, in_networks = np.load(path)
    return float(whole), float(in_networks)
