"""The Denoise Render button."""

import math
import time
from collections.abc import Mapping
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
from .checks import setting_warnings

if TYPE_CHECKING:
    from ...denoise_core.filter.runner import Runner
    from ...denoise_core.monitor import Monitor
    from ...denoise_core.passes.buffers import RenderBuffers, Selection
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
        self._subject, warnings = history().identity(scene), list(setting_warnings(scene))

        if snapshot.recorded_options.get("temporal"):
            warnings.append("Denoise Render has only this frame, so the result lacks Temporal.")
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
    layers: "Mapping[str, Selection | None]",
    snapshot: "Snapshot",
    subpixels: "Mapping[tuple[str, str], RenderBuffers]",
    monitor: "Monitor",
) -> "Snapshot":
    """Return the snapshot denoised afresh from its noisy passes. Any thread may call it."""
    from ...denoise_core.pipeline import denoise_still
    from ..cycles.noisy import buffers_of
    from .write import Record

    record, panorama = Record(dict(snapshot.copies)), PANORAMA_FIELD in snapshot.metadata
    wanted = list(filter(layers.get, snapshot.passes))
    views = [
        replace(each, panorama=panorama, selection=layers[layer])
        for layer in wanted
        for each in buffers_of(snapshot.passes, layer, snapshot.copies.get(layer))
    ]
    passes = {layer: dict(own) for layer, own in snapshot.passes.items()}
    for noisy, step in zip(views, monitor.split([1] * len(views)), strict=True):
        buffers = _checked_for_guides(noisy, step)
        if (fine := subpixels.get((noisy.layer, noisy.view))) and _is_alike(fine, noisy):
            buffers = replace(fine, selection=noisy.selection)
        outcome = denoise_still(runner, options, buffers, step.progress)
        for warning in outcome.warnings:
            monitor.warn(warning)
        own = passes[noisy.layer]
        own[noisy.view] = {**own[noisy.view], **outcome.noisy, **record.add(outcome)}
    metadata = {**snapshot.metadata, **record.metadata(options)}
    return replace(snapshot, passes=passes, metadata=metadata, copies=record.copies, bare=wanted)


def _is_alike(fine: "RenderBuffers", noisy: "RenderBuffers") -> bool:
    """Whether the subpixels are those of this render. Another engine may have filled the slot."""
    ours, theirs = fine.noisy("Combined"), noisy.noisy("Combined")
    return ours.shape == theirs.shape and math.isclose(ours.mean(), theirs.mean(), rel_tol=0.01)


def _checked_for_guides(buffers: "RenderBuffers", monitor: "Monitor") -> "RenderBuffers":
    """Return the buffers, without guides and with a warning if those are missing or black.

    A render from before Quell was enabled has no guides, and its replay has black ones.
    """
    guides = (buffers.passes[name][:] for name in GUIDES if name in buffers.passes)
    if any(guide.any() for guide in guides) or not buffers.passes["Combined"][:].any():
        return buffers
    monitor.warn(
        f'"{buffers.layer}" has no albedo and normal passes, so fine detail may be lost. '
        "Render again to get them."
    )
    return replace(buffers, roles=replace(buffers.roles, albedo=None, normal=None))


classes = (QUELL_OT_denoise_render,)
