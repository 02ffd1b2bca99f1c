"""A still as the add-on traces it, kept as arrays so that it can be denoised again and again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
_PASSES = (ROLES.color, _ALBEDO, _NORMAL, "Debug Sample Count", "DiffDir", "DiffCol")


@contextmanager
def recorded() -> Iterator[dict[str, Array]]:
    """A render inside this is not denoised. The dictionary gets its passes and its scale."""
    trace: dict[str, Array] = {}

    def record(runner: Any, options: Any, window: Any, monitor: Any) -> dict[str, Array]:
        buffers = window.own.buffers
        scale = buffers.pixel_filter.count if buffers.pixel_filter else 1
        trace.update({n: np.array(buffers.traced(n)) for n in _PASSES if n in buffers.passes})
        trace.update(scale=np.array(scale))
        return {ROLES.color: buffers.noisy(ROLES.color)}

    with mock.patch.object(import_module(f"{ADDON}.denoise_core.pipeline"), "_denoise", record):
        yield trace


def as_buffers(trace: Mapping[str, Array]) -> RenderBuffers:
    """What `recorded` gave, as the pipeline takes it."""
    scale = int(trace["scale"])
    return RenderBuffers(
        {name: trace[name].astype(np.float32) for name in _PASSES if name in trace},
        ROLES,
        pixel_filter=PixelFilter.of(Options.of(subpixels=scale)) if scale > 1 else None,
    )


def denoised(trace: Mapping[str, Array]) -> Array:
    """The colour of what `recorded` gave, with the default options."""
    return denoise_still(_runner(), Options.of(), as_buffers(trace)).passes[ROLES.color]


@cache
def _runner() -> Runner:
    return Runner(Options.of())
