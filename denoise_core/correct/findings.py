"""Finding a frame's spikes, backplate and overflow, once before the networks run."""

from dataclasses import dataclass, replace

import numpy as np

from ..backends.device_arrays import on_device
from ..filter.guided import Guidance
from ..filter.picture import Picture
from ..filter.repair import HALF_MAX
from ..filter.runner import Runner
from ..monitor import Monitor
from ..options import Options
from ..passes import selection
from ..passes.buffers import RenderBuffers
from ..passes.parts import Parts
from ..passes.split import choose, split
from .backplate import Backplate, find_backplate
from .spikes import Spikes, find_spikes


@dataclass(frozen=True, eq=False)
class Findings:
    spikes: dict[str, Spikes | None]
    """The spikes to remove from each part, by the part's name."""
    backplate: Backplate | None
    has_overflow: bool
    """Whether some of the colour was too bright for half floats."""


def examine(
    runner: Runner, options: Options, buffers: RenderBuffers, monitor: Monitor
) -> tuple[Parts, Findings]:
    """Split the frame into parts, and find its spikes, backplate and overflow.

    The colour is searched first, since spikes or a backplate keep the parts in main memory.
    """
    chosen = choose(options, buffers, monitor)
    spikes = _spikes(chosen.guidance, chosen.color, monitor)
    backplate, guides = find_backplate(buffers, chosen.color.pixels, chosen.guidance.guides)
    chosen = replace(chosen, guidance=replace(chosen.guidance, guides=guides))
    unsearched = set(chosen.others) - set(selection.in_sums(buffers))
    parts = split(runner, buffers, chosen, monitor, on_host=any((spikes, backplate, unsearched)))
    # The parts of a sum lose the colour's spikes, so that they still add up.
    alike = {parts.color, *parts.summands}
    by_part = {
        name: spikes if name in alike else _spikes(parts.guidance, part.picture, monitor)
        for name, part in parts.by_name.items()
    }
    return parts, Findings(by_part, backplate, bool(parts.inspected.max() >= HALF_MAX))


@np.errstate(all="ignore")  # NaN and Inf may not have been filled yet.
def _spikes(guidance: Guidance, picture: Picture, monitor: Monitor) -> Spikes | None:
    """Find spikes. GPU arrays are skipped, since reading them would stall the card."""
    options, guides = guidance.options, guidance.guides
    step = 2 if options.noise == "shared" else 1
    is_hdr = options.hdr is not False and not options.srgb and options.lightmap != "directional"
    if not (is_hdr and picture.kind.is_light) or any(
        on_device(p.pixels) for p in (picture, *guides)
    ):
        return None

    def search(rows: slice) -> Spikes | None:
        count = guidance.pixel_filter.count if guidance.pixel_filter else 1
        return find_spikes(
            picture.traced(rows), lambda: [g.traced(rows) for g in guides], step, count
        )

    found = {rows.start: each for rows in guidance.bands(picture) if (each := search(rows))}
    spikes = Spikes.joined(found) if found else None
    if spikes and (count := spikes.fireflies):
        monitor.warn(
            f"Removed {count} firefl{'y' if count == 1 else 'ies'}: lone pixels, thousands of "
            "times as bright as the picture. Clamp in the renderer to avoid them."
        )
    return spikes
