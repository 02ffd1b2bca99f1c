"""Reading trace files for the finish stage, the next one while the present frame is denoised."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.files.image import Header, read_header
from ...denoise_core.files.traces import (
    SHARED_SAMPLE,
    TraceNote,
    note_of,
    read_trace,
    shared_sample_in,
)
from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes.buffers import LazyPasses, RenderBuffers
from ...denoise_core.passes.weave import Weave
from ..cycles import view
from ..cycles.noisy import buffers_of
from ..cycles.passes import is_denoised, unrequested_passes
from ..cycles.result import result_of
from ..cycles.tracer import Tracer
from ..render.trace import weave_maker
from ..settings.options import layer_passes, scene_options
from .sources import Source


class _Pixels(NamedTuple):
    """All that a trace file holds, by view."""

    passes: dict[str, Mapping[str, Array]]
    shared_samples: dict[str, Array]


class TraceReader:
    """Reads the trace files of one view layer."""

    def __init__(self) -> None:
        self._ahead: dict[str, Future[_Pixels]] = {}
        """The file being read ahead, by its take, so that a frame traced again is read again."""

    def read_ahead(self, tracer: Tracer, path: Path) -> None:
        """Start reading a file in another thread. A fault is reported only if the file is used."""
        with suppress(QuellError):
            note = note_of(header := read_header(path))
            if note and note.take not in self._ahead:
                reader = ThreadPoolExecutor(1, "quell")
                reading = reader.submit(_read, header, note, weave_maker(tracer.scene))
                self._ahead = {note.take: reading}
                reader.shutdown(wait=False)

    def buffers(self, tracer: Tracer, source: Source) -> list[RenderBuffers]:
        """Return the buffers of each view in a trace file, with the layer's present passes."""
        scene, layer, header, note = tracer.scene, tracer.layer.name, source.header, source.note
        ahead = self._ahead.pop(note.take, None)
        pixels = ahead.result() if ahead else _read(header, note, weave_maker(scene))
        passes = {name: _only(pixels.passes[name], each) for name, each in tracer.views.items()}
        panorama = bool(header.specs[0].get_string_attribute(view.PANORAMA_FIELD))
        fine = note.pixel_filter(scene_options(scene))
        views = buffers_of(
            {**result_of(tracer.engine), layer: passes},
            layer,
            number=note.frame,
            panorama=panorama,
            selection=layer_passes(scene)[layer],
            samples=note.samples,
            defocus=note.defocus,
            aovs=note.aovs,
            unrequested=unrequested_passes(tracer.layer),
            averages_data=True,
            pixel_filter=fine and fine.wrapping(panorama),
        )
        if not is_denoised(scene, tracer.layer):  # Keep the passes that Cycles has denoised.
            views = [replace(each, passes=passes[each.view]) for each in views]
        return [replace(each, shared_sample=pixels.shared_samples.get(each.view)) for each in views]


def _read(header: Header, note: TraceNote, new_weave: Callable[[int, int], Weave]) -> _Pixels:
    views = {name for name, *_ in note.parts}
    size = sum(4 * spec.image_pixels() * spec.nchannels for spec in header.specs) // len(views)
    weaves, shared = {name: new_weave(1, size) for name in views}, {}
    for (view_name, name), pixels in read_trace(header, note):
        if name == SHARED_SAMPLE:
            shared[view_name] = shared_sample_in(pixels, note)
        else:
            weaves[view_name].add({name: pixels.astype(np.float32)}, [name], (0, 0))
    return _Pixels({name: each.finish() for name, each in weaves.items()}, shared)


def _only(passes: Mapping[str, Array], wanted: Mapping[str, Array]) -> Mapping[str, Array]:
    return LazyPasses(
        {name: partial(passes.__getitem__, name) for name in passes if name in wanted}
    )
