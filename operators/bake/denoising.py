"""Denoising one image, as a picture or as a bake with UV islands."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.files import encoding
from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.regions import NOWHERE
from ...denoise_core.monitor import Monitor
from ...denoise_core.options import Options
from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.passes.roles import Roles
from ...denoise_core.pipeline import denoise_still
from .. import session
from ..settings.options import options_for
from . import atlas, pixels
from .margin import margin_sources
from .seams import joined
from .udim import Grid

_LIGHT = {"COMBINED", "DIFFUSE", "GLOSSY", "TRANSMISSION"}
_SHADE = {"AO", "SHADOW"}
_WHAT = {"none": "a bake", "hdr": "a light bake", "directional": "a directional light bake"}


@dataclass(frozen=True, eq=False)
class BakeInput:
    """Everything that denoising an image needs from Blender, so that it can run on a thread."""

    noisy: Array
    is_float: bool
    srgb: bool
    straight_alpha: bool
    layouts: list[atlas.Layout]
    is_bake: bool | None
    """Whether the image is a bake, or None if that has to be judged from its pixels."""
    margin: int
    crosses_seams: bool
    """Whether the margin shows the faces across a seam, rather than extending the outline."""
    options: Options
    """The options to denoise with. Their `lightmap` applies only if the image is a bake."""


Inputs = dict[Grid | None, BakeInput]


def read_input(context: Any, image: Any, content: str, **picture: Any) -> Inputs:
    """Read the image, its UV layouts and the settings. `content` is an item of `CONTENTS`."""
    noisy, scene, bake = pixels.read(image), context.scene, context.scene.render.bake
    nodes = {} if content == "picture" else atlas.texture_nodes(scene, image)
    is_bake: bool | None = content != "picture"
    if content == "auto" and not atlas.is_bake_target(image, nodes):
        is_bake = None
    light = content == "light" or (content == "auto" and _bakes_light(scene))
    lightmap = "hdr" if light else "directional" if content == "directional" else "none"
    space, depsgraph = image.colorspace_settings, context.evaluated_depsgraph_get()
    layouts = [atlas.layout_of(mesh, slots, depsgraph) for mesh, slots in nodes.items()]
    common = partial(
        BakeInput,
        is_float=image.is_float,
        srgb=not (image.is_float or space.is_data or "linear" in space.name.lower()),
        straight_alpha=not image.is_float and image.alpha_mode == "STRAIGHT",
        is_bake=is_bake,
        # Adjacent Faces draws a margin one texel wider than it is asked to.
        margin=bake.margin + 1 if bake.margin else 0,
        crosses_seams=bake.margin_type == "ADJACENT_FACES",
        options=options_for(scene, lightmap=lightmap, **picture),
    )

    def placed(grid: Grid | None) -> list[atlas.Layout]:
        if grid is None:
            return layouts
        return [replace(each, uvs=(each.uvs - grid.corner) / grid.extent) for each in layouts]

    return {grid: common(noisy=each, layouts=placed(grid)) for grid, each in noisy.items()}


def work(inputs: Inputs, monitor: Monitor) -> tuple[pixels.Pixels, str]:
    """Denoise on any thread. Return the new pixels, and in words what the image was taken for."""
    steps = monitor.split([each.noisy.size for each in inputs.values()])
    results = [_work(each, step) for each, step in zip(inputs.values(), steps, strict=True)]
    clean = dict(zip(inputs, (each for each, _ in results), strict=True))
    return clean, " and ".join(what for _, what in results)


def _work(bake: BakeInput, monitor: Monitor) -> tuple[Array, str]:
    labels, layouts = atlas.island_labels(bake.layouts, *bake.noisy.shape[:2])
    is_bake, what = bake.is_bake, _WHAT[bake.options.lightmap]
    if is_bake is None:
        is_bake = bool(labels.any()) and atlas.looks_baked(bake.noisy, labels, bake.margin)
    if not is_bake:
        return _denoise_picture(bake, monitor), "a picture"
    if not labels.any():
        monitor.warn("No mesh shows this image, so its islands are the texels that are not empty.")
        return _denoise_bake(bake, _used_texels(bake.noisy), monitor), what
    clean = _denoise_bake(bake, joined(labels, layouts), monitor)
    sources = margin_sources(labels, bake.margin, layouts if bake.crosses_seams else [])
    # Blank texels stay blank, as the bake may have had a narrower margin than the scene has now.
    margin = (labels == 0) & (sources != NOWHERE) & ~atlas.blank_texels(bake.noisy, labels == 0)
    clean[margin, :3] = clean.reshape(labels.size, -1)[sources[margin], :3]
    count = len(np.unique(labels[labels > 0]))
    return clean, f"{what} with {count} UV island{'s' * (count != 1)}"


def _bakes_light(scene: Any) -> bool:
    kind, bake = scene.cycles.bake_type, scene.render.bake
    return kind in _SHADE or (kind in _LIGHT and (bake.use_pass_direct or bake.use_pass_indirect))


def _used_texels(noisy: Array) -> Any:
    """Find the baked texels. Baking clears the rest to transparent, or to black without alpha."""
    used = noisy[..., 3] > 0 if noisy.shape[2] == 4 else None
    if used is None or used.all():
        used = noisy[..., :3].any(axis=2)
    if not used.any():
        raise QuellError("The image is empty. Bake first.")
    return used


def _denoise_picture(bake: BakeInput, monitor: Monitor) -> Array:
    options = replace(bake.options, lightmap="none")
    if not bake.straight_alpha:
        return _denoise(options, _buffers(bake, bake.noisy), monitor)
    buffers = replace(_buffers(bake, encoding.premultiplied(bake.noisy)), straight_alpha=True)
    clean = _denoise(options, buffers, monitor)
    return encoding.straightened(clean, bake.noisy[..., :3])


def _denoise_bake(bake: BakeInput, islands: Any, monitor: Monitor) -> Array:
    options, noisy = replace(bake.options, alpha="keep"), bake.noisy
    curved = bake.srgb and options.lightmap == "hdr"
    if curved:  # The lightmap weights take linear light only.
        noisy = np.dstack([encoding.srgb_to_linear(noisy[..., :3]), noisy[..., 3:]])
    clean = _denoise(options, replace(_buffers(bake, noisy), islands=islands), monitor)
    if curved:
        clean[..., :3] = encoding.linear_to_srgb(clean[..., :3])
    return clean


def _buffers(bake: BakeInput, noisy: Array) -> RenderBuffers:
    return RenderBuffers({"Image": noisy}, Roles("Image"), hdr=bake.is_float, srgb=bake.srgb)


def _denoise(options: Options, buffers: RenderBuffers, monitor: Monitor) -> Array:
    try:
        outcome = denoise_still(session.runner(options), options, buffers, monitor.progress)
    finally:
        session.release()
    for warning in outcome.warnings:
        monitor.warn(warning)
    return outcome.passes["Image"]
