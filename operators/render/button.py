"""The Denoise Render button."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bpy.types import Context

from ...denoise_core.errors import Cancelled, QuellError
from ...denoise_core.options import Options
from .. import session
from ..background import BackgroundOperator, Work
from ..cycles.history import history
from ..cycles.passes import GUIDES
from ..cycles.view import PANORAMA_FIELD
from ..settings.options import layer_passes, scene_options
from .checks import spoilers

if TYPE_CHECKING:
    from ...denoise_core.filter.runner import Runner
    from ...denoise_core.monitor import Monitor
    from ...denoise_core.passes.frame import Frame, Subpixels
    from ..cycles.snapshot import Snapshot


class QUELL_OT_denoise_render(BackgroundOperator):
    """Denoise the latest render, starting from its noisy picture"""

    bl_idname = "quell.denoise_render"
    bl_label = "Denoise Render"

    def prepare(self, context: Context) -> Work:
        from ..cycles.replay import check_fits
        from ..cycles.snapshot import take

        scene = context.scene
        options, layers = replace(scene_options(scene), temporal=0), layer_passes(scene)
        check_fits(scene, snapshot := take(scene))
        if not any(map(layers.get, snapshot.passes)):
            raise QuellError("Denoising is turned off for every view layer of this render.")
        self._subject, warnings = history().identity(scene), list(spoilers(scene, steadied=False))

        subpixels = dict(history().slot(scene).subpixels)

        def work(monitor: "Monitor") -> Any:
            for warning in warnings:
                monitor.warn(warning)
            runner, start = session.runner(options), time.perf_counter()
            try:
                denoised = _denoised(runner, options, layers, snapshot, subpixels, monitor)
                return denoised, runner, time.perf_counter() - start
            finally:
                session.release()

        return work

    def conclude(self, context: Any, result: Any) -> str:
        from ..cycles.replay import replay

        denoised, runner, seconds = result
        if history().identity(context.scene) != self._subject:
            raise Cancelled("The render, its slot or the scene changed, so nothing was denoised.")
        replay(context.scene, denoised)
        return session.summarise(runner, seconds)


def _denoised(
    runner: "Runner",
    options: Options,
    layers: Any,
    snapshot: "Snapshot",
    subpixels: Any,
    monitor: "Monitor",
) -> "Snapshot":
    """It starts from the noisy passes, whatever has denoised the render before. On any thread."""
    from ...denoise_core.files.output import replaced_names
    from ...denoise_core.files.record import record_of_a_render
    from ...denoise_core.passes.stream import denoise_still
    from ..cycles.noisy import changes, frames_of, with_copies_of

    panorama, copies = PANORAMA_FIELD in snapshot.metadata, dict(snapshot.copies)
    frames = [
        _with_subpixels(frame, subpixels.get(layer, {}).get(frame.view))
        for layer in filter(layers.get, snapshot.passes)
        for frame in frames_of(
            snapshot.passes, layer, snapshot.frame, panorama, layers[layer], copies.get(layer)
        )
    ]
    passes, replaced = {layer: dict(views) for layer, views in snapshot.passes.items()}, []
    for frame, step in zip(frames, monitor.split([1] * len(frames)), strict=True):
        outcome = denoise_still(runner, options, _checked_for_guides(frame, step), step.progress)
        for warning in outcome.warnings:
            monitor.warn(warning)
        views = passes[frame.layer]
        own = copies[frame.layer] = with_copies_of(outcome, copies.get(frame.layer, {}))
        views[frame.view] = {**views[frame.view], **frame.passes, **changes(outcome, own)}
        replaced += replaced_names([outcome])
    if fine := next(filter(None, (frame.pixel_filter for frame in frames)), None):
        options = replace(options, subpixels=fine.count, filter_width=fine.width)
    metadata = {**snapshot.metadata, **record_of_a_render(options, replaced, copies)}
    bare = {frame.layer for frame in frames}
    return replace(snapshot, passes=passes, metadata=metadata, copies=copies, bare=bare)


def _with_subpixels(frame: "Frame", subpixels: "Subpixels | None") -> "Frame":
    """Only if they are this render's: another engine may have filled the slot since."""
    import numpy as np

    from ...denoise_core.passes.subpixels import filtered_down

    if subpixels and np.array_equal(filtered_down(subpixels)["Combined"], frame.passes["Combined"]):
        return replace(frame, subpixels=subpixels)
    return frame


def _checked_for_guides(frame: "Frame", monitor: "Monitor") -> "Frame":
    """A render from before Quell was enabled has none, and its replay has black ones."""
    guides = (frame.passes[name] for name in GUIDES if name in frame.passes)
    if any(guide.any() for guide in guides) or not frame.passes["Combined"].any():
        return frame
    monitor.warn(
        f'"{frame.layer}" has no albedo and normal passes, so fine detail may be lost. '
        "Render again to get them."
    )
    return replace(frame, roles=replace(frame.roles, albedo=None, normal=None))


classes = (QUELL_OT_denoise_render,)
