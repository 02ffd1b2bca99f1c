"""Denoising the pictures of several slots that share their guides."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bpy
import numpy as np

from ...denoise_core.errors import Cancelled, QuellError
from ...denoise_core.files.image import read_image
from ...denoise_core.files.passes import pass_of
from ...denoise_core.filter.arrays import Array, check_same_size
from ...denoise_core.monitor import Monitor, Progress
from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.passes.roles import Roles
from ...denoise_core.pipeline import denoise_still
from .. import session
from ..cycles.lifecycle import explain
from ..cycles.view import WHOLE, Region, is_panorama
from . import composite, slots
from .image_files import FilePass
from .plan import Task
from .slots import NodeImage
from .sources import Computed, RenderPass, Source
from .subpixels import in_subpixels, traced


class Batch:
    """Tasks that are denoised together.

    It is made on the main thread, and keeps none of Blender's data, so it may outlive edits.
    """

    def __init__(
        self, scene: Any, tasks: dict[Path, Task], known: Mapping[Source, NodeImage], preview: bool
    ) -> None:
        """`tasks` are keyed by slot file. `known` must have the render passes that they read."""
        self.tasks, self.error = tasks, ""
        self.warnings: list[str] = []
        self.folder = TemporaryDirectory(prefix="quell-", dir=bpy.app.tempdir)
        sources = dict.fromkeys(source for task in tasks.values() for source in task.sources)
        self.inputs = {source: known[source] for source in sources if source in known}
        self.files = [each for each in sources if isinstance(each, FilePass) and each not in known]
        self._traced = {source: found for source in sources if (found := traced(source))}
        self._computed = [s for s in sources if isinstance(s, Computed) and s not in known]
        passes = {each: known[each] for source in self._computed for each in source.passes}
        self._composite = composite.prepare(
            scene, self._computed, passes, Path(self.folder.name), preview
        )
        color = next(iter(tasks.values())).color
        self._region, self._panorama = WHOLE, False
        if isinstance(color, RenderPass) and color.render:
            self._region = color.render.region
            self._panorama = is_panorama(bpy.data.scenes[color.scene])

    def next_file(self, slot_file: Path) -> Path:
        return Path(self.folder.name, slot_file.name)

    def run(self, progress: Progress) -> None:
        """Denoise the tasks, on any thread. Errors other than `Cancelled` go into `error`."""
        monitor = Monitor(progress, self.warnings.append)
        try:
            self._load(monitor)
            clean = self._denoise(monitor)
            for path, task in self.tasks.items():
                slots.write_next(self.next_file(path), self.inputs[task.color], clean[task.color])
        except Cancelled:
            raise
        except Exception as error:
            self.error = explain(error)

    def _load(self, monitor: Monitor) -> None:
        self.inputs.update(zip(self._computed, self._composite(monitor), strict=True))
        for path in {source.path for source in self.files}:
            image = read_image(path)
            for source in (each for each in self.files if each.path == path):
                windows = image.header.specs[source.place.part]
                self.inputs[source] = NodeImage(pass_of(image, source.place).copy(), windows)

    def _denoise(self, monitor: Monitor) -> dict[Source, Array]:
        shared = next(iter(self.tasks.values())).shared
        guides = {"albedo": shared.albedo, "normal": shared.normal}
        given = {role: source for role, source in guides.items() if source}

        def has_subpixels(color: Source) -> bool:
            found = [self._traced.get(each) for each in (color, *given.values())]
            return all(each and found[0] and each[0] is found[0][0] for each in found)

        clean = {}
        colors = sorted(
            dict.fromkeys(task.color for task in self.tasks.values()), key=has_subpixels
        )
        groups = [(is_fine, list(some)) for is_fine, some in groupby(colors, has_subpixels)]
        for (is_fine, some), step in zip(groups, monitor.split([1] * len(groups)), strict=True):
            names = {self._name(color, number): color for number, color in enumerate(some, 1)}
            arrays = {name: self.inputs[each].pixels for name, each in (names | given).items()}
            check_same_size(arrays)
            passes = {name: array[self._region] for name, array in arrays.items()}
            roles = Roles(next(iter(names)), **{role: role for role in given})
            buffers = RenderBuffers(passes, roles, panorama=self._panorama)
            if is_fine:
                buffers = in_subpixels(
                    buffers, {n: self._traced[s] for n, s in (names | given).items()}
                )
            options = replace(shared.options, passes=tuple(names))
            outcome = denoise_still(session.runner(options), options, buffers, step.progress)
            self.warnings += outcome.warnings
            for name, color in names.items():  # An empty picture comes back as it is.
                pixels = outcome.passes.get(name, passes[name])
                clean[color] = framed(pixels, arrays[name].shape[:2], self._region)
        return clean

    def _name(self, color: Source, number: int) -> str:
        """Name a picture for the pipeline, which takes direct light to be a part of Combined."""
        found = self._traced.get(color)
        return "Combined" if number == 1 and found and found[1] == "Combined" else f"image {number}"


def framed(pixels: Array, size: tuple[int, ...], region: Region) -> Array:
    """Place the pixels of a render region in a black frame of the given size."""
    if region == WHOLE:
        return np.ascontiguousarray(pixels)
    frame = np.zeros((*size, pixels.shape[2]), np.float32)
    if frame[region].shape != pixels.shape:
        raise QuellError("The render region has changed since this render. Render again.")
    frame[region] = pixels
    return frame
