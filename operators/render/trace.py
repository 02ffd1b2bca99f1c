"""From a view layer to render buffers. A result's size is fixed, so each subpixel takes a trace."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from functools import partial
from itertools import product

import bpy
from bpy.types import Scene

from ...denoise_core.errors import Cancelled
from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.pixel_filter import PixelFilter
from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.passes.weave import Weave
from ..cycles import view
from ..cycles.noisy import buffers_of, originals
from ..cycles.passes import NOISY
from ..cycles.result import result_of
from ..cycles.tracer import Overrides, Settings, Tracer
from ..interrupt import is_cancelled
from ..settings.options import layer_passes, scene_options
from . import sampling
from .scale import choose
from .write import write_noisy

# What Cycles' denoiser is set to where it has to run, so that it fills the noisy passes.
_CHEAPEST: Settings = {"denoising_quality": "FAST", "denoising_input_passes": "RGB"}
# Cycles takes these from a pixel's first sample alone, which lies at its centre.
_CENTRED = {"Depth", "Position", "IndexOB", "IndexMA", "Object Index", "Material Index"}

Passes = Mapping[str, Array]


def trace_layer(tracer: Tracer, **settings: bool) -> list[RenderBuffers]:
    """For each view, at the frame that the tracer is at. Whole pixels are still in the result."""
    scene, layer, overrides = tracer.scene, tracer.layer, without_denoiser(tracer, **settings)
    evaluated, panorama = tracer.depsgraph.scene_eval, view.is_panorama(scene)
    samples = sampling.layer_samples(evaluated, layer)
    count = choose(scene, layer).scale if tracer.can_repeat else 1
    # Cycles fills a value of such a name with its own pass, whatever the shaders write.
    aovs = {
        a.name for a in layer.aovs if a.is_valid and (a.type == "COLOR" or a.name not in _CENTRED)
    }
    views = buffers_of(
        result_of(tracer.engine),
        layer.name,
        number=scene.frame_current,
        panorama=panorama,
        selection=layer_passes(scene)[layer.name],
        samples=None if evaluated.cycles.time_limit else sampling.traced_samples(samples, count),
        aovs=aovs,
    )
    if count == 1:
        traced = tracer.trace(overrides)
        return [replace(each, passes=originals(traced[each.view])) for each in views]

    pixel_filter = _pixel_filter(scene, count).wrapping(panorama)
    # Cycles keeps all passes of a tiled render in the same folder, and twice for a moment.
    reserve = 2 * sum(each.size for each in tracer.views.values())
    weaves = {each.view: Weave(count, bpy.app.tempdir, reserve, aovs) for each in views}

    def woven() -> list[RenderBuffers]:
        return [replace(v, passes=weaves[v.view].passes, pixel_filter=pixel_filter) for v in views]

    try:
        _trace_subpixels(tracer, overrides, count, weaves, _CENTRED - aovs)
    except BaseException:
        write_noisy(tracer, woven())
        raise
    return woven()


def without_denoiser(tracer: Tracer, **more: bool) -> Overrides:
    """Cycles' own denoiser is skipped, unless it has a noisy pass to fill."""
    own_denoiser = {"use_denoising": NOISY in next(iter(tracer.views.values()))}
    return Overrides({**own_denoiser, **_CHEAPEST, **more}, own_denoiser)


def _pixel_filter(scene: Scene, count: int) -> PixelFilter:
    width = round(sampling.filter_width(scene), 6)
    return PixelFilter.of(replace(scene_options(scene), subpixels=count, filter_width=width))


def _trace_subpixels(
    tracer: Tracer, overrides: Overrides, count: int, weaves: Mapping[str, Weave], centred: Set[str]
) -> None:
    def traced(settings: Settings, shift: tuple[float, float]) -> Iterator[tuple[Weave, Passes]]:
        views = tracer.trace(Overrides({**overrides.scene, **settings}, overrides.layer, shift))
        if is_cancelled(tracer.engine):
            raise Cancelled
        return ((weave, originals(views[name])) for name, weave in weaves.items())

    share = partial(sampling.trace_settings, tracer.depsgraph.scene_eval, tracer.layer, count)
    shares = [share(index) for index in range(count**2)]
    for (row, column), settings in zip(product(range(count), repeat=2), shares, strict=True):
        shift = (column + 0.5) / count - 0.5, (row + 0.5) / count - 0.5
        for weave, passes in traced(settings, shift):
            if row or column:
                weave.add(passes, passes.keys() - centred, row, column)
            else:
                weave.fill(passes, passes.keys())
    if there := centred & next(iter(tracer.views.values())).keys():
        for weave, passes in traced({**shares[0], "sample_subset_length": 1}, (0, 0)):
            weave.fill(passes, there)
