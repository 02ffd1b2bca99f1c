"""Tracing a layer once for each subpixel, since a Render Result's size is fixed."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

import bpy
import numpy as np

from ...denoise_core.errors import Cancelled
from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.subpixels import PixelFilter
from ...denoise_core.passes.frame import Subpixels
from ...denoise_core.passes.names import CYCLES_COPIES, is_motion
from ...denoise_core.passes.subpixels import filtered_down
from ..cycles.noisy import Originals
from ..cycles.tracer import Overrides, Tracer
from ..interrupt import is_cancelled
from .sampling import trace_settings


class Traces(Mapping[str, Array]):
    """One view's traces, woven into a picture of N times the size when a pass is asked for.

    They wait on disk: at 4K, each pass takes half a gigabyte.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._traces: list[dict[str, Path | Array]] = []
        self._folder = Path(tempfile.mkdtemp(prefix="quell-subpixels-", dir=bpy.app.tempdir))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def add(self, passes: Mapping[str, Array]) -> None:
        """Row by row from the bottom left."""
        trace: dict[str, Path | Array] = {}
        for index, name in enumerate(passes):
            path = self._folder / f"{len(self._traces)}_{index}.npy"
            trace[name] = pixels = passes[name]
            with suppress(OSError):  # On a full disk it stays in memory.
                np.save(path, pixels)
                trace[name] = path
        self._traces.append(trace)

    def __getitem__(self, name: str) -> Array:
        count, stored = self._count, [trace[name] for trace in self._traces]
        traces = [np.load(each, "r") if isinstance(each, Path) else each for each in stored]
        height, width, channels = traces[0].shape
        woven = np.empty((height * count, width * count, channels), np.float32)
        for index, (row, column) in enumerate(product(range(count), repeat=2)):
            # After a cancel, those that were traced stand in for the others.
            woven[row::count, column::count] = traces[index % len(traces)]
        return woven * count if is_motion(name) else woven

    def __contains__(self, name: object) -> bool:
        return bool(self._traces) and name in self._traces[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._traces[0] if self._traces else ())

    def __len__(self) -> int:
        return sum(1 for _ in self)


def trace_subpixels(
    tracer: Tracer, overrides: Overrides, pixel_filter: PixelFilter
) -> dict[str, Subpixels]:
    """By view. However it ends, the result holds all that was traced, filtered down."""
    count = pixel_filter.count
    traces = {view: Traces(count) for view in tracer.views}
    subpixels = {view: Subpixels(passes, pixel_filter) for view, passes in traces.items()}
    offsets = [(index + 0.5) / count - 0.5 for index in range(count)]
    try:
        for index, (up, across) in enumerate(product(offsets, repeat=2)):
            if index:
                tracer.rewind()
            own = trace_settings(tracer.depsgraph.scene_eval, tracer.layer, index)
            views = tracer.trace(
                Overrides({**overrides.scene, **own}, overrides.layer, (across, up))
            )
            if is_cancelled(tracer.engine):
                raise Cancelled
            for view, passes in views.items():
                traces[view].add(Originals(passes))
    finally:
        for view, target in tracer.views.items():
            for name, pixels in filtered_down(subpixels[view]).items():
                for each in {name, CYCLES_COPIES.get(name, name)}:
                    if each in target:
                        target.write(each, pixels)
    return subpixels
