"""From a view layer to render buffers. A result's size is fixed, so each subpixel takes a trace."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import bpy
from bpy.types import Scene

from ...denoise_core.errors import Cancelled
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
from .write import write_noisy

# What Cycles' denoiser is set to where it has to run, so that it fills the noisy passes.
_CHEAPEST: Settings = {"denoising_quality": "FAST", "denoising_input_passes": "RGB"}


def trace_layer(tracer: Tracer, **settings: bool) -> list[RenderBuffers]:
    """For each view, at the frame that the tracer is at. Whole pixels are still in the result."""
    scene, layer, overrides = tracer.scene, tracer.layer, without_denoiser(tracer, **settings)
    panorama = view.is_panorama(scene)
    views = buffers_of(
        result_of(tracer.engine),
        layer.name,
        number=scene.frame_current,
        panorama=panorama,
        selection=layer_passes(scene)[layer.name],
        samples=sampling.layer_samples(tracer.depsgraph.scene_eval, layer),
    )
    if (count := scale_of(tracer)) == 1:
        traced = tracer.trace(overrides)
        return [replace(each, passes=originals(traced[each.view])) for each in views]

    pixel_filter = _pixel_filter(scene, count).wrapping(panorama)
    samples = sampling.traced_samples(tracer.depsgraph.scene_eval, layer)
    weaves = {each.view: Weave(count, bpy.app.tempdir) for each in views}

    def woven() -> list[RenderBuffers]:
        return [
            replace(
                each, passes=weaves[each.view].passes, pixel_filter=pixel_filter, samples=samples
            )
            for each in views
        ]

    try:
        _trace_subpixels(tracer, overrides, count, weaves)
    except BaseException:
        write_noisy(tracer, woven())
        raise
    return woven()


def scale_of(tracer: Tracer) -> int:
    """Subpixels along a pixel's side."""
    is_possible = tracer.can_repeat and not sampling.obstacle(tracer.scene)
    return tracer.scene.quell.subpixels if is_possible else 1


def without_denoiser(tracer: Tracer, **more: bool) -> Overrides:
    """Cycles' own denoiser is skipped, unless it has a noisy pass to fill."""
    own_denoiser = {"use_denoising": NOISY in next(iter(tracer.views.values()))}
    return Overrides({**own_denoiser, **_CHEAPEST, **more}, own_denoiser)


def _pixel_filter(scene: Scene, count: int) -> PixelFilter:
    width = round(sampling.filter_width(scene), 6)
    return PixelFilter.of(replace(scene_options(scene), subpixels=count, filter_width=width))


def _trace_subpixels(
    tracer: Tracer, overrides: Overrides, count: int, weaves: Mapping[str, Weave]
) -> None:
    for index, (row, column) in enumerate(product(range(count), repeat=2)):
        if index:
            tracer.rewind()
        own = sampling.trace_settings(tracer.depsgraph.scene_eval, tracer.layer, index)
        shift = (column + 0.5) / count - 0.5, (row + 0.5) / count - 0.5
        traced = tracer.trace(Overrides({**overrides.scene, **own}, overrides.layer, shift))
        if is_cancelled(tracer.engine):
            raise Cancelled
        for name, weave in weaves.items():
            weave.add(originals(traced[name]), row, column)
