"""The noisy original of each denoised pass stays in the render, as a pass of its own."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes.buffers import LazyPasses, RenderBuffers
from ...denoise_core.passes.names import CYCLES_COPIES, Copies
from ...denoise_core.passes.roles import Roles
from .passes import GUIDES

Layers = Mapping[str, Mapping[str, Mapping[str, Array]]]
"""Passes by view layer, view and name. Without stereo the one view is named ""."""


def with_cycles(copies: Copies | None) -> Copies:
    """Add the two noisy copies that Cycles names itself, which a layer's own list leaves out."""
    return {**CYCLES_COPIES, **(copies or {})}


def copies_in(passes: Collection[str], copies: Copies) -> Copies:
    return {name: copy for name, copy in copies.items() if name in passes and copy in passes}


def originals(passes: Mapping[str, Array], copies: Copies = CYCLES_COPIES) -> Mapping[str, Array]:
    """Return the passes as they were traced: a denoised pass is replaced by its noisy copy."""
    kept = copies_in(passes, copies)
    own = (name for name in passes if name not in kept.values())
    return LazyPasses({name: partial(passes.__getitem__, kept.get(name, name)) for name in own})


def buffers_of(
    layers: Layers, layer: str, copies: Copies | None = None, **facts: Any
) -> list[RenderBuffers]:
    """Build buffers of the noisy passes for each view of a layer. `facts` are further fields."""
    others = [views for name, views in layers.items() if name != layer]
    elsewhere = {name for views in others for passes in views.values() for name in passes}
    facts |= {"layer": layer, "elsewhere": elsewhere}
    return [
        RenderBuffers(originals(passes, with_cycles(copies)), _roles(passes), view=view, **facts)
        for view, passes in layers[layer].items()
    ]


def _roles(names: Collection[str]) -> Roles:
    albedo, normal, vector = (name if name in names else None for name in (*GUIDES, "Vector"))
    return Roles("Combined", None, albedo, normal if albedo else None, vector)
