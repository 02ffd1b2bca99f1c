"""One of a frame's pictures over time: blend it, denoise it again, and blend the two."""

from dataclasses import replace

import numpy as np

from ..backends.protocol import Image
from ..correct.networks import denoise_with_alpha
from ..filter.guided import Guidance
from ..filter.native import halved, widened
from ..filter.runner import Runner
from ..monitor import Monitor
from .accumulate import Accumulation, Contribution, bytes_to_accumulate
from .blend import DETAIL, NEIGHBOUR, Blend
from .comparison import Comparison, compare
from .motion import identity_warp
from .neighbourhood import Neighbourhood
from .prepared import Decomposition, decompose
from .relight import relight

# `pictures.c` clips what is brighter, so such values stay as they were denoised alone.
_BRIGHTEST = 1e12


def blend_pictures(runner: Runner, near: Neighbourhood, monitor: Monitor) -> dict[str, Image]:
    own = near.own
    pictures, guidance = {name: each.clean for name, each in own.cleaned.items()}, None
    for name, step in zip(
        own.decompositions, monitor.split([1] * len(own.decompositions)), strict=True
    ):
        if not own.decompositions[name].sqrt_color.any():  # A lamp that is off stays black.
            continue
        blending, denoising, merging = step.split([2, 9, 1])
        blended, accumulation = blend_neighbours(runner, near, name, blending)
        if not accumulation.contributions:
            continue
        guidance = guidance or accumulation.guidance()
        decomposition, again = denoise_again(
            runner, accumulation, name, blended, guidance, denoising
        )
        merged = Blend(runner, DETAIL, decomposition)
        merged.add(again, merging)
        result, blended_channels = merged.finish(), own.channels(name)
        if own.cleaned[name].noisy.kind.is_light:
            relight(result, accumulation, name, blended, near.still)
        result = result[..., : pictures[name].shape[2]]
        result[..., blended_channels:] = pictures[name][..., blended_channels:]
        if own.decompositions[name].sqrt_color.max() >= _BRIGHTEST**0.5:
            np.copyto(result, pictures[name], where=pictures[name] > _BRIGHTEST)
        pictures[name] = result
    return pictures


def blend_neighbours(
    runner: Runner, near: Neighbourhood, name: str, monitor: Monitor
) -> tuple[Image, Accumulation]:
    own, others, contributions = near.own, near.having(name), []
    blend = Blend(runner, NEIGHBOUR, own.decompositions[name])
    for other, step in zip(others, monitor.split([1] * len(others)), strict=True):
        if (factors := blend.add(near.compared(other, name), step, near.still)) is not None:
            contributions.append(Contribution(other, near.warps[other], factors))
    memory = runner.memory_for(bytes_to_accumulate(own, len(others)))
    return blend.finish(), Accumulation(own, contributions, blend.weight, memory)


def denoise_again(
    runner: Runner,
    accumulation: Accumulation,
    name: str,
    blended: Image,
    guidance: Guidance,
    monitor: Monitor,
) -> tuple[Decomposition, Comparison]:
    """Denoise the accumulated samples. Give the blended picture, and the new one compared to it."""
    own = accumulation.own
    used = np.s_[..., : own.channels(name)]
    noisy, picture = accumulation.noisy(name, blended)[used], own.cleaned[name].noisy
    subpixels = accumulation.subpixels(name).__getitem__ if picture.subpixels else None
    picture = replace(
        picture, pixels=noisy, subpixels=subpixels, direct=None, mirrored=not picture.mirrored
    )
    (clean,) = denoise_with_alpha(runner, guidance, [picture], monitor)

    first, second = (decompose(noisy, each[used], own.threads) for each in (blended, clean))
    again = compare(
        first, second, (own.motion_features, own.motion_features), identity_warp(noisy), own.threads
    )
    # Nothing has moved, so that feature is free to tell how much the neighbours gave.
    weight = halved(widened(accumulation.weight, own.threads), own.threads)
    again.features[..., 4] = 1 - 1 / weight[..., 0]
    return first, again
