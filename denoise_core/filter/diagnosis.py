"""Looking a render over for what the network alone would get wrong. It reads few of the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..backends.device_arrays import on_device
from ..monitor import Monitor
from ..options import Options
from .arrays import Array
from .guided import Picture
from .recipes import Kind
from .shared_noise import is_shared
from .spikes import Spikes, find_spikes

# Less than this share of a picture's values is what a filter's lobes or rounding leave.
_TRACE = 0.01


@dataclass(frozen=True, eq=False)
class Diagnosis:
    options: Options
    """With `noise` settled, and `negative` only if there is something to keep."""
    spikes: Spikes | None = None

    @property
    def needs_host(self) -> bool:
        return bool(self.spikes or self.options.negative == "keep" or self.options.grain)


@np.errstate(all="ignore")  # Bad pixels are yet to be filled.
def diagnose(
    options: Options, given: Sequence[Picture], monitor: Monitor, *, is_bake: bool
) -> Diagnosis:
    """Of the colour and its guides as they were traced."""
    color, *guides = (picture.pixels for picture in given)
    if given[0].kind is not Kind.COLOR or options.lightmap == "directional":
        return Diagnosis(replace(options, negative="clip"))
    # Looking at arrays on a GPU would mean waiting for it.
    if any(on_device(picture.pixels) for picture in given):
        return Diagnosis(options)
    if options.negative == "clip" and is_signed(color[:: 1 + len(color) // 64, :, :3]):
        monitor.warn(
            "The colour has negative values, as it does outside the gamut, and they become 0. "
            "Set negative to keep to denoise them too."
        )
    if options.noise == "auto":
        shared = not is_bake and is_shared(color, guides)
        options = replace(options, noise="shared" if shared else "independent")
    if options.hdr is False or options.srgb:
        return Diagnosis(options)
    spikes = find_spikes(color, guides, step=2 if options.noise == "shared" else 1)
    if spikes and (count := spikes.fireflies):
        monitor.warn(
            f"Removed {count} firefl{'y' if count == 1 else 'ies'}: lone pixels, thousands of "
            "times as bright as the picture. Clamp in the renderer to avoid them."
        )
    return Diagnosis(options, spikes)


def is_signed(image: Array) -> bool:
    """Whether clipping at zero would lose more than a trace."""
    if image.min() >= 0:
        return False
    finite = np.where(np.isfinite(image), image, 0).astype(np.float32)
    return bool(-np.minimum(finite, 0).sum() > _TRACE * np.abs(finite).sum())
