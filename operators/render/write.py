"""Putting denoised passes, their noisy originals and the record into a render."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...denoise_core.files.output import replaced_names
from ...denoise_core.files.record import record_of_a_render
from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.pixel_filter import PixelFilter
from ...denoise_core.options import Options
from ...denoise_core.passes.buffers import RenderBuffers
from ...denoise_core.passes.names import CYCLES_COPIES, Copies, copy_name
from ...denoise_core.pipeline import Denoised
from ..cycles.noisy import with_cycles
from ..cycles.tracer import Tracer


@dataclass
class Record:
    """What has been denoised in one scene's render so far."""

    copies: dict[str, Copies]
    """The names of the noisy copies, by layer."""
    replaced: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    """The metadata of the layers' buffers."""
    pixel_filter: PixelFilter | None = None
    temporal: int = 0

    def add(self, outcome: Denoised) -> dict[str, Array]:
        """Note a denoised view, and return its denoised passes and noisy copies for writing."""
        buffers, noisy = outcome.buffers, outcome.noisy
        # Blender 4.5 cuts a channel's whole name to 64 bytes when it saves.
        longest = max(64 - len(f"{buffers.layer}..right.R".encode()), 16)
        named = self.copies[buffers.layer] = dict(self.copies.get(buffers.layer, {}))
        for name in sorted(outcome.passes.keys() - named.keys() - CYCLES_COPIES.keys()):
            named[name] = copy_name(name, [*buffers.passes, *named.values()], longest)
        self.replaced += replaced_names([outcome])
        self.pixel_filter = self.pixel_filter or buffers.pixel_filter
        self.fields |= buffers.metadata
        return {**outcome.passes, **{with_cycles(named)[n]: noisy[n] for n in outcome.passes}}

    def metadata(self, options: Options) -> dict[str, str]:
        if fine := self.pixel_filter:
            options = replace(options, subpixels=fine.count, filter_width=fine.width)
        options = replace(options, temporal=self.temporal)
        return self.fields | record_of_a_render(options, self.replaced, self.copies)


def write_denoised(tracer: Tracer, outcome: Denoised, record: Record) -> None:
    buffers = outcome.buffers
    target, noisy = tracer.views[buffers.view], outcome.noisy
    is_in_result = tracer.frame_in_result is not None and not (
        buffers.pixel_filter or record.temporal
    )
    rest = () if is_in_result else noisy.keys() - outcome.passes
    for name in rest:
        target.write(name, noisy[name])
    for name, image in record.add(outcome).items():
        target.write(name, image)


def write_noisy(tracer: Tracer, views: Sequence[RenderBuffers]) -> None:
    """Write the noisy passes over the last trace, for a layer that is not denoised after all."""
    for buffers in views:
        target = tracer.views[buffers.view]
        for name, pixels in buffers.with_own_noise(None).items():
            for each in {name, CYCLES_COPIES.get(name, name)}.intersection(target):
                target.write(each, pixels)
