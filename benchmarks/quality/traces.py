"""Records frames as the add-on traces them, so that they can be denoised without a new render."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np

from denoise_core.filter.arrays import Array
from denoise_core.filter.pixel_filter import PixelFilter
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.pipeline import denoise_still

from ..blender_host import ADDON

_ALBEDO, _NORMAL = "Denoising Albedo", "Denoising Normal"
ROLES = Roles("Combined", albedo=_ALBEDO, normal=_NORMAL)
_PASSES = (
    *(ROLES.color, _ALBEDO, _NORMAL, "Vector", "Debug Sample Count", "DiffDir", "DiffCol"),
    *("Shadow Catcher", "Env"),
)

Trace = dict[str, Array]
"""A frame's passes, its scale and defocus, and perhaps its shared sample."""


@contextmanager
def recorded() -> Iterator[dict[int, Trace]]:
    """Yield a dictionary that collects the frames that the add-on traces, and skip denoising."""
    traces: dict[int, Trace] = {}

    def record(runner: Any, options: Any, window: Any, monitor: Any) -> dict[str, Array]:
        for buffers in (each.buffers for each in (window.own, *window.neighbours)):
            trace = {n: np.array(buffers.traced(n)) for n in _PASSES if n in buffers.passes}
            trace["scale"] = np.array(buffers.pixel_filter.count if buffers.pixel_filter else 1)
            trace["defocus"] = np.array(buffers.defocus)
            if buffers.shared_sample is not None:
                trace["shared sample"] = buffers.shared_sample
            traces[buffers.number] = trace
        return {ROLES.color: window.own.buffers.noisy(ROLES.color)}

    with mock.patch.object(import_module(f"{ADDON}.denoise_core.pipeline"), "_denoise", record):
        yield traces


def as_buffers(trace: Mapping[str, Array], number: int = 0) -> RenderBuffers:
    """Convert a trace from `recorded` to the pipeline's buffers."""
    scale = int(trace["scale"])
    floats = {name: each.astype(np.float32) for name, each in trace.items()}
    return RenderBuffers(
        {name: floats[name] for name in _PASSES if name in trace},
        replace(ROLES, vector="Vector" if "Vector" in trace else None),
        number,
        pixel_filter=PixelFilter.of(Options.of(subpixels=scale)) if scale > 1 else None,
        defocus=float(trace["defocus"]),
        shared_sample=floats.get("shared sample"),
    )


def denoised(trace: Mapping[str, Array]) -> Array:
    """Denoise a trace from `recorded` with the default options, and return its colour."""
    return denoise_still(_runner(), Options.of(), as_buffers(trace)).passes[ROLES.color]


@cache
def _runner() -> Runner:
    return Runner(Options.of())
