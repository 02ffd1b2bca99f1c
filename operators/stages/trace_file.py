"""From a layer's buffers to its trace file."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...denoise_core.files.record import STATE_FIELD
from ...denoise_core.files.traces import SHARED_SAMPLE, TraceNote, write_trace
from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes import names
from ...denoise_core.passes.buffers import RenderBuffers
from ..cycles.passes import GUIDES, is_denoised
from ..cycles.tracer import Tracer
from ..cycles.view import PANORAMA_FIELD
from ..render.frames import shot_field
from .render_settings import animated, render_settings
from .scene_state import SceneState

# The steps to which these passes are rounded. A float's many digits near zero would take a fifth of
# the file, and mean nothing here. Coarser steps in the normal make optical flow find other motion
# than in a whole render.
_STEPS = {"Denoising Normal": 2**-11, "Vector": 2**-8}


def writer(
    tracer: Tracer, views: list[RenderBuffers], shot: range, radius: int, present: SceneState
) -> Callable[[Path, dict[str, str]], None]:
    """Return a function that writes the trace file, given its path and the frame's metadata.

    The metadata comes only after the engine is gone, so the function must not need the engine.
    """
    scene, layer, first, fine = tracer.scene, tracer.layer, views[0], views[0].pixel_filter
    number = first.number
    digests, shapes = present.at(layer.name, number)
    note = TraceNote(
        take=secrets.token_hex(8),
        frame=number,
        is_handle=number != scene.frame_current,
        first=min(shot[0], scene.frame_current) - radius,
        last=max(shot[-1], scene.frame_current) + radius,
        temporal=radius,
        subpixels=fine.count if fine else 1,
        filter_width=fine.width if fine else 0,
        samples=first.samples,
        aovs=sorted(first.aovs),
        settings=render_settings(scene, layer),
        animated=animated(scene, layer),
        source=bpy.path.basename(bpy.data.filepath),
        state=present.state,
        digests=digests,
        shapes=shapes,
        defocus=first.defocus,
    )
    letters = next(iter(tracer.views.values())).letters | {SHARED_SAMPLE: "RGB"}
    exact = _exact(scene, layer, first)
    # Copy the passes of a single trace, which would otherwise be read from the Render Result.
    held = {each.view: each.passes if fine or radius else dict(each.passes) for each in views}
    passes = {
        (view, name): partial(_read, own, name, None if name in exact else _STEPS.get(name))
        for view, own in held.items()
        for name in own
    }
    for each in views:
        if each.shared_sample is not None:
            passes[each.view, SHARED_SAMPLE] = partial(
                _repeated, each.shared_sample, note.subpixels
            )
    fields = {"Frame": str(number)} | ({PANORAMA_FIELD: "1"} if first.panorama else {})
    fields |= {**first.metadata, **shot_field(scene), STATE_FIELD: note.origin}
    name = layer.name

    def write(path: Path, metadata: dict[str, str]) -> None:
        own = fields if note.is_handle else metadata | fields
        write_trace(path, note, name, passes, letters, exact, own)

    return write


def _read(passes: Mapping[str, Array], name: str, step: float | None) -> Array:
    pixels = passes[name][:]  # This weaves a pass that lies on disk.
    return np.round(pixels / step) * step if step else pixels


def _repeated(pixels: Array, count: int) -> Array:
    """Enlarge pixels to the size that all parts of a file share. The repeats compress away."""
    return pixels.repeat(count, 0).repeat(count, 1)


def _exact(scene: Any, layer: Any, buffers: RenderBuffers) -> set[str]:
    """Return the passes to store in 32 bits, since no noise would hide their rounding to 16."""
    if not is_denoised(scene, layer):
        return set(buffers.passes)
    rough = {"Combined", *GUIDES, *filter(names.has_noise, buffers.passes)}
    rough |= set() if layer.use_pass_vector else {"Vector"}
    return buffers.passes.keys() - (rough - {*buffers.aovs})
