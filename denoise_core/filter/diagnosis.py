"""Looking a render over for what the network alone would get wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..backends.device_arrays import on_device
from ..monitor import Monitor
from ..options import Options
from .arrays import Array
from .guided import Picture
from .recipes import Kind
from .spikes import Spikes, find_spikes

# Rounding and lossy compression leave values below zero by less than this share of the picture.
_RESIDUE = 0.002


def settle_options(options: Options, color: Picture) -> Options:
    """Without the treatments that are for light alone, if the picture shows something else."""
    is_light = color.kind is Kind.COLOR and options.lightmap != "directional"
    return options if is_light else replace(options, negative="clip", alpha="keep")


@np.errstate(all="ignore")
def has_negative_light(image: Array) -> bool:
    # Along with the alpha, since all of an array is read much faster than a part.
    if image.min() >= 0:
        return False
    light = image[..., :3].astype(np.float32)
    light = np.where(np.isfinite(light), light, 0)
    return bool((light < -_RESIDUE * (np.abs(light).mean() + light.max(2, keepdims=True))).any())


@np.errstate(all="ignore")
def spikes_in(
    options: Options, picture: Picture, guides: Sequence[Picture], monitor: Monitor
) -> Spikes | None:
    """In a picture as it was traced. Searching arrays on a GPU would mean waiting for it."""
    is_light = picture.kind in (Kind.COLOR, Kind.PART, Kind.SHADE)
    is_hdr = options.hdr is not False and not options.srgb and options.lightmap != "directional"
    if not (is_light and is_hdr) or any(on_device(each.pixels) for each in (picture, *guides)):
        return None
    step = 2 if options.noise == "shared" else 1
    spikes = find_spikes(picture.traced(), [guide.pixels for guide in guides], step)
    if spikes and (count := spikes.fireflies):
        monitor.warn(
            f"Removed {count} firefl{'y' if count == 1 else 'ies'}: lone pixels, thousands of "
            "times as bright as the picture. Clamp in the renderer to avoid them."
        )
    return spikes
