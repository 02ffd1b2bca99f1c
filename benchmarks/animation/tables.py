"""The measurements on shots: each function gives the rows of one shot."""

from collections.abc import Iterator

import numpy as np

from denoise_core.filter.arrays import Array

from ..quality.measures import (
    change_kept,
    rms,
    small_light,
    squared_error,
    squared_flicker,
    tone_map,
    worst_patch,
)
from .footage import Footage
from .traces import RADIUS

Rows = Iterator[dict[str, str]]

_WITH_SMALL_LIGHTS = ("sparks", "stars", "glints")


def locked(footage: Footage) -> Rows:
    """With its fixed seed, Blender's picture does not change at all."""
    theirs = rms(np.diff(tone_map(footage.animated_seed), axis=0))
    for subpixels in footage.shot.subpixels:
        ours = footage.denoised(subpixels, RADIUS)
        changes = [rms(each) / theirs for each in np.diff(tone_map(ours), axis=0)]
        yield {
            "Shot": footage.shot.name,
            "Subpixels": str(subpixels or "automatic"),
            "Gain": _gain(footage, ours),
            "Change": f"{rms(np.array(changes)):.3f}",
            "Largest": f"{max(changes):.3f}",
        }


def moving(footage: Footage) -> Rows:
    one, other = footage.references
    ours, alone = (footage.denoised(0, radius) for radius in (RADIUS, 0))
    flicker, *theirs = (
        squared_flicker(each, one, other, footage.vectors)
        for each in (ours, footage.fixed_seed, footage.animated_seed)
    )
    patches = [worst_patch(*each) for each in zip(ours, alone, one, other, strict=True)]
    yield {
        "Shot": footage.shot.name,
        "Gain": _gain(footage, ours),
        "Flicker": f"{np.sqrt(flicker / min(theirs)):.2f}",
        "Worst patch": "{:+.2f}, {:+.2f}".format(*np.min(patches, axis=0)),
        "Light": _light(footage, ours) if footage.shot.name.startswith(_WITH_SMALL_LIGHTS) else "",
    }


def specks(footage: Footage) -> Rows:
    """Only they move, so what is left of the change between frames is their contrast."""
    truth = footage.references.mean(axis=0)
    for subpixels in footage.shot.subpixels:
        ours = footage.denoised(subpixels, RADIUS)
        yield {
            "Shot": footage.shot.name,
            "Subpixels": str(subpixels or "automatic"),
            "Gain": _gain(footage, ours),
            "Contrast": f"{change_kept(ours, truth) / change_kept(footage.fixed_seed, truth):.2f}",
        }


def _blenders(footage: Footage) -> Array:
    return np.concatenate([footage.fixed_seed, footage.animated_seed])


def _gain(footage: Footage, images: Array) -> str:
    def error(frames: Array) -> float:
        one, other = (np.resize(each, frames.shape) for each in footage.references)
        return squared_error(frames, one, other)

    return f"{10 * np.log10(error(_blenders(footage)) / error(images)):+.2f}"


def _light(footage: Footage, images: Array) -> str:
    """As a share of what Blender keeps."""

    def light(frames: Array) -> float:
        references = np.resize(footage.references.mean(axis=0), frames.shape)
        return float(np.mean(list(map(small_light, frames, references))))

    return f"{light(images) / light(_blenders(footage)):.2f}"
