"""A shot as the add-on traces it for temporal denoising, in arrays that one file can hold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from denoise_core.filter.arrays import Array
from denoise_core.passes.buffers import RenderBuffers

from ..blender_host import ADDON
from ..quality.traces import Trace, as_buffers, recorded

RADIUS = 2


def trace(
    scene: Any, numbers: Sequence[int], samples: int, subpixels: int, radius: int = RADIUS
) -> dict[str, Array]:
    """Trace the given frames and their neighbours, and return arrays named "frame/pass".

    Call this inside `blender_host.installed`. `subpixels=0` is automatic.
    """
    import bpy

    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.enabled, scene.quell.temporal, scene.quell.subpixels = True, radius, subpixels
    scene.cycles.samples, scene.cycles.seed, scene.cycles.use_denoising = samples, 0, True
    scene.render.use_persistent_data = False  # Frees what earlier renders with other passes left.
    scene.render.use_persistent_data = True
    scene.frame_start, scene.frame_end = min(numbers), max(numbers)
    with TemporaryDirectory() as folder, recorded() as traces:
        scene.render.filepath = f"{folder}/"
        bpy.ops.render.render(animation=True)
    scene.quell.enabled = False
    return {f"{n}/{name}": each for n, frame in traces.items() for name, each in frame.items()}


def as_frames(traced: Mapping[str, Array]) -> list[RenderBuffers]:
    """Convert the arrays from `trace` to buffers in frame order, ignoring any other arrays."""
    frames: dict[int, Trace] = defaultdict(dict)
    for key, array in traced.items():
        number, _, name = key.partition("/")
        if name:
            frames[int(number)][name] = array
    return [as_buffers(frames[number], number) for number in sorted(frames)]
