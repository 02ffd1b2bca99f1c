"""Denoising a finished render. Nothing here touches Blender, so it can run on any thread."""

from collections.abc import Mapping
from dataclasses import replace

from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.runner import Runner
from ...denoise_core.monitor import Monitor
from ...denoise_core.options import Options
from ...denoise_core.passes.frame import Frame
from ...denoise_core.passes.stream import denoise_still
from . import noisy, view
from .snapshot import Snapshot


def denoise_snapshot(
    runner: Runner, options: Options, snapshot: Snapshot, monitor: Monitor
) -> Snapshot:
    """It starts from the noisy passes, whatever has denoised the render before."""
    panorama = view.PANORAMA_FIELD in snapshot.metadata
    frames = [
        frame
        for layer in snapshot.passes
        for frame in noisy.frames_of(snapshot.passes, layer, snapshot.frame, panorama)
    ]
    layers: dict[str, dict[str, Mapping[str, Array]]] = {layer: {} for layer in snapshot.passes}
    for frame, step in zip(frames, monitor.split([1] * len(frames)), strict=True):
        outcome = denoise_still(runner, options, _checked_for_guides(frame, step), step.progress)
        for warning in outcome.warnings:
            monitor.warn(warning)
        before = snapshot.passes[frame.layer][frame.view]
        layers[frame.layer][frame.view] = {**before, **frame.passes, **noisy.changes(outcome)}
    return replace(snapshot, passes=layers, drawn_over=False)


def _checked_for_guides(frame: Frame, monitor: Monitor) -> Frame:
    """A render from before Quell was enabled has none, and its replay has black ones."""
    guides = (frame.passes[name] for name in noisy.GUIDES if name in frame.passes)
    if any(guide.any() for guide in guides) or not frame.passes["Combined"].any():
        return frame
    monitor.warn(
        f'"{frame.layer}" has no albedo and normal passes, so fine detail may be lost. '
        "Render again to get them."
    )
    return replace(frame, roles=replace(frame.roles, albedo=None, normal=None))
