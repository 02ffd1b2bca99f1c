"""From a view layer to render buffers. A result's size is fixed, so each subpixel takes a trace."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene

from ...denoise_core.errors import Cancelled
from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.pixel_filter import PixelFilter
from ...denoise_core.filter.runner import MEGABYTE
from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.passes.weave import Weave
from ..cycles import view
from ..cycles.noisy import buffers_of, originals
from ..cycles.passes import NOISY, layer_samples, unrequested_passes
from ..cycles.result import result_of
from ..cycles.tracer import Overrides, Settings, Tracer
from ..interrupt import is_cancelled
from ..settings.options import layer_passes, scene_options
from . import sampling
from .scale import choose
from .write import write_noisy

# Cycles' cheapest denoiser settings, for when it has to run only to fill the noisy passes.
_CHEAPEST: Settings = {"denoising_quality": "FAST", "denoising_input_passes": "RGB"}
# Cycles takes these passes from a pixel's first sample alone, which lies at its centre.
_CENTRED = {"Depth", "Position", "IndexOB", "IndexMA", "Object Index", "Material Index"}
_HALF_DIGITS = np.uint32(0xFFFFE000)

Passes = Mapping[str, Array]


def trace_layer(tracer: Tracer, radius: int = 0) -> list[RenderBuffers]:
    """Trace the layer at the tracer's frame, and return the buffers of each view.

    Without subpixels or a temporal radius, the buffers read their passes from the Render Result.
    """
    scene, layer = tracer.scene, tracer.layer
    evaluated, panorama = tracer.depsgraph.scene_eval, view.is_panorama(scene)
    samples = layer_samples(evaluated, layer)
    count = choose(scene, layer).scale if tracer.can_repeat else 1
    # Cycles fills a Value AOV that is named like one of `_CENTRED` with its own pass instead.
    aovs = {
        a.name for a in layer.aovs if a.is_valid and (a.type == "COLOR" or a.name not in _CENTRED)
    }
    views = buffers_of(
        result_of(tracer.engine),
        layer.name,
        number=scene.frame_current,
        panorama=panorama,
        defocus=view.defocus(evaluated, tracer.engine.camera_override),
        selection=layer_passes(scene)[layer.name],
        samples=None if evaluated.cycles.time_limit else sampling.traced_samples(samples, count),
        aovs=aovs,
        unrequested=unrequested_passes(layer),
        averages_data=True,
    )
    if count == 1 and not radius:
        tracer.announce(0, 1)
        traced = tracer.trace(without_denoiser(tracer))
        return [replace(each, passes=originals(traced[each.view])) for each in views]

    pixel_filter = _pixel_filter(scene, count).wrapping(panorama) if count > 1 else None
    new_weave = weave_maker(scene)
    weaves = {name: new_weave(count, each.size, aovs) for name, each in tracer.views.items()}

    def woven(**facts: Any) -> list[RenderBuffers]:
        facts |= {"pixel_filter": pixel_filter}
        return [replace(each, passes=weaves[each.view].finish(), **facts) for each in views]

    shares = _settings_of_traces(tracer, count, radius)
    try:
        seconds = _trace_shares(tracer, shares, weaves, _CENTRED - aovs)
        # With a moving camera or seed, the shared sample would take another path in each frame.
        if radius and not (tracer.has_moving_camera or shares[0]["use_animated_seed"]):
            shared = _trace_shared_sample(tracer, shares[0])
            views = [replace(each, shared_sample=shared[each.view]) for each in views]
    except BaseException:
        write_noisy(tracer, woven())
        raise
    return woven(metadata=_metadata(layer.name, views[0].samples, seconds))


def weave_maker(scene: Scene) -> Callable[..., Weave]:
    """Return a factory for weaves in Blender's temporary folder, within the memory limit."""
    budget = (scene_options(scene).max_memory or math.inf) * MEGABYTE
    return partial(Weave, bpy.app.tempdir, budget)


def without_denoiser(tracer: Tracer) -> Overrides:
    """Return overrides that turn Cycles' denoiser off, unless it has a noisy pass to fill."""
    own_denoiser = {"use_denoising": NOISY in next(iter(tracer.views.values()))}
    return Overrides({**own_denoiser, **_CHEAPEST}, own_denoiser)


def _pixel_filter(scene: Scene, count: int) -> PixelFilter:
    width = sampling.filter_down_width(scene)
    return PixelFilter.of(replace(scene_options(scene), subpixels=count, filter_width=width))


def _settings_of_traces(tracer: Tracer, count: int, radius: int) -> list[Settings]:
    """Return Cycles' settings for each subpixel of the frame that the tracer is at."""
    evaluated = tracer.depsgraph.scene_eval
    share = partial(sampling.trace_settings, evaluated, tracer.layer, count)
    for_frame = partial(
        sampling.settings_for_frame, evaluated, tracer.layer, radius, tracer.scene.frame_current
    )
    return [for_frame(share(index) if count > 1 else {}) for index in range(count**2)]


def _trace_shares(
    tracer: Tracer, shares: Sequence[Settings], weaves: Mapping[str, Weave], centred: Set[str]
) -> list[float]:
    """Trace each subpixel into the weaves, and return the seconds that each trace took."""

    def traced(settings: Settings, shift: tuple[float, float]) -> Iterator[tuple[Weave, Passes]]:
        return ((weaves[name], each) for name, each in _traced(tracer, settings, shift).items())

    count, seconds = math.isqrt(len(shares)), []
    for (row, column), settings in zip(product(range(count), repeat=2), shares, strict=True):
        tracer.announce(row * count + column, count**2)
        shift = (column + 0.5) / count - 0.5, (row + 0.5) / count - 0.5
        start, views = time.perf_counter(), traced(settings, shift)
        seconds.append(time.perf_counter() - start)
        for weave, passes in views:
            weave.add(passes, passes.keys() - centred if row or column else passes, (row, column))
    there = centred & next(iter(tracer.views.values())).keys()
    if there and (count > 1 or shares[0].get("sample_offset")):
        first_sample = {**shares[0], "sample_offset": 0, "sample_subset_length": 1}
        for weave, passes in traced(first_sample, (0, 0)):
            weave.add(passes, there, (0, 0))
    return seconds


def _trace_shared_sample(tracer: Tracer, own: Settings) -> dict[str, Array]:
    """Trace the sample that all frames share, and return its colour for each view.

    It is cut to the precision of a half float, as a trace file would store it.
    """
    views = _traced(tracer, {**own, **sampling.SHARED_SAMPLE}, (0, 0))
    return {
        name: (passes["Combined"][..., :3].view(np.uint32) & _HALF_DIGITS).view(np.float32)
        for name, passes in views.items()
    }


def _traced(tracer: Tracer, settings: Settings, shift: tuple[float, float]) -> dict[str, Passes]:
    """Trace with these settings and this camera shift, and return each view's noisy passes."""
    overrides = without_denoiser(tracer)
    views = tracer.trace(Overrides({**overrides.scene, **settings}, overrides.layer, shift))
    if is_cancelled(tracer.engine):
        raise Cancelled
    return {name: originals(passes) for name, passes in views.items()}


def _metadata(layer: str, samples: int | None, seconds: Sequence[float]) -> dict[str, str]:
    """Build Cycles' metadata of times and samples for all traces. Python cannot read each one's."""
    total, set_up = sum(seconds), max(seconds[0] - median(seconds[1:] or seconds), 0)
    times = {"total": total, "render": total - set_up, "synchronization": set_up}
    fields = {f"{name}_time": _clock(value) for name, value in times.items()}
    fields |= {"samples": str(samples)} if samples else {}
    return {f"cycles.{layer}.{name}": text for name, text in fields.items()}


def _clock(seconds: float) -> str:
    """Format a time as Cycles does."""
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours:02d}:" * bool(hours) + f"{minutes:02d}:{int(seconds % 60 * 100) / 100:05.2f}"
