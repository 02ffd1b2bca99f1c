"""The pixels of sources, kept for as long as some node uses them, so that edits are quick."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.files.image import read_image
from ...denoise_core.files.passes import pass_of
from ...denoise_core.filter.arrays import Array
from ...denoise_core.monitor import Monitor
from ..render import snapshot
from . import nested, slots
from .editions import WHOLE, Region
from .image_files import FilePass
from .slots import Picture
from .sources import Computed, RenderPass, Source, passes_in

Result = Mapping[str, Mapping[str, Mapping[str, Array]]]
"""Passes by layer, view and name."""

_pictures: dict[Source, Picture] = {}
_versions: dict[int, tuple[Path, int]] = {}
"""By image: its file, when a node last read that."""


def keep_only(sources: Collection[Source]) -> None:
    wanted = {*sources, *(each for source in sources for each in passes_in(source))}
    for source in _pictures.keys() - wanted:
        del _pictures[source]


def is_at_hand(source: RenderPass) -> bool:
    return source in _pictures


def take(scene: Any, result: Result, wanted: Collection[RenderPass]) -> None:
    """Keep those of the passes that this scene's result has."""
    for source in wanted:
        if source.scene != scene.name or source in _pictures or not source.edition:
            continue
        views = result.get(source.layer, {"": {}})
        passes = views[source.view if source.view in views else next(iter(views))]
        name = "Combined" if source.output in {"Image", "Alpha"} else source.output
        if name in passes:
            pixels = framed(passes[name], source.edition.size, source.edition.region)
            _pictures[source] = Picture(pixels[..., 3:] if source.output == "Alpha" else pixels)
        else:
            source.edition.absent.add(source.output)


def take_from_render_result(wanted: Collection[RenderPass]) -> bool:
    """For links made since the render. Says whether there were any."""
    missing = [each for each in wanted if each.edition and each not in _pictures]
    for name in {each.scene for each in missing}:
        scene = bpy.data.scenes[name]
        take(scene, snapshot.take(scene).passes, missing)
    return bool(missing)


def framed(pixels: Array, size: tuple[int, ...], region: Region) -> Array:
    """The pixels of a render border in a black frame of the given size."""
    if region == WHOLE:
        return np.ascontiguousarray(pixels)
    frame = np.zeros((*size, pixels.shape[2]), np.float32)
    if frame[region].shape != pixels.shape:
        raise QuellError("The render region has changed since this render. Render again.")
    frame[region] = pixels
    return frame


def prepare(
    scene: Any, sources: Collection[Source], folder: Path
) -> Callable[[Monitor], dict[Source, Picture]]:
    """Call this on the main thread. What it returns gives the pixels, on any thread."""
    known = {source: _pictures[source] for source in sources if source in _pictures}
    files = [each for each in sources if isinstance(each, FilePass) and each not in known]
    computed = [each for each in sources if isinstance(each, Computed) and each not in known]
    for source in files:
        _follow_file(source)
    passes = {each: _pictures[each] for source in computed for each in source.passes}
    composite = nested.prepare(scene, computed, passes, folder) if computed else lambda _: []

    def load(monitor: Monitor) -> dict[Source, Picture]:
        known.update(zip(computed, composite(monitor), strict=True))
        for path in {source.path for source in files}:
            image = read_image(path)
            for source in (each for each in files if each.path == path):
                known[source] = Picture(
                    pass_of(image, source.place).copy(), image.header.specs[source.place.part]
                )
        return known

    return load


def keep(pictures: Mapping[Source, Picture]) -> None:
    _pictures.update(pictures)


def _follow_file(source: FilePass) -> None:
    """Blender may hold an older version of the file, and the slot's signature would not fit it."""
    if _versions.get(source.image) != (source.path, source.modified):
        _versions[source.image] = source.path, source.modified
        for image in bpy.data.images:
            if image.session_uid == source.image:
                slots.read_again(image)
