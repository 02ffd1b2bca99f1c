"""The subpixels behind a node's input, where it comes from a render that has some."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import bpy

from ...denoise_core.passes import names
from ...denoise_core.passes.buffers import LazyPasses, RenderBuffers
from ..cycles.history import history
from ..cycles.noisy import with_cycles
from .sources import RenderPass, Source

Traced = tuple[RenderBuffers, str]


def traced(source: Source) -> Traced | None:
    """Return the subpixel buffers that hold a noisy pass and its name there, or None.

    Call it on the main thread.
    """
    if not isinstance(source, RenderPass):
        return None
    slot = history().slot(bpy.data.scenes[source.scene])
    buffers, copies = slot.subpixels.get((source.layer, source.view)), slot.copies.get(source.layer)
    originals = {copy: name for name, copy in with_cycles(copies).items()}
    name = originals.get(source.name, source.name)
    # Direct and Indirect are filtered down multiplied by their Color, which a node does not get.
    is_divided = names.is_light_pass(name) and not names.is_light_source(name)
    if not buffers or name not in buffers.passes or is_divided or source.name in originals.values():
        return None
    return buffers, name


def in_subpixels(buffers: RenderBuffers, found: Mapping[str, Traced]) -> RenderBuffers:
    """Return a node's buffers with their passes replaced by these subpixel passes."""
    makers = {name: partial(each.traced, own) for name, (each, own) in found.items()}
    fine, _ = next(iter(found.values()))
    helpers = *filter(names.is_sample_count, fine.passes), *names.direct_light(fine.passes)
    makers |= {name: partial(fine.traced, name) for name in helpers if name not in fine.aovs}
    passes = LazyPasses(makers)
    return replace(buffers, passes=passes, pixel_filter=fine.pixel_filter, defocus=fine.defocus)
