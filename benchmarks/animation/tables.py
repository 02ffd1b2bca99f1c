"""The measurements on shots. Each public function yields one shot's rows of a table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from denoise_core.filter.arrays import Array

from ..quality.measures import (
    change_kept,
    light_kept,
    rms,
    small_light,
    squared_error,
    squared_flicker,
    tone_map,
    worst_patch,
)
from .footage import Footage, denoised
from .shots import BLURRED
from .traces import RADIUS

Rows = Iterator[dict[str, str]]

_WITH_SMALL_LIGHTS = ("sparks", "stars", "glints")


def still(footage: Footage) -> Rows:
    """Measure how much a still shot changes between frames, relative to Blender's denoiser.

    Blender's seed is animated here, since with a fixed seed its frames do not change at all.
    """
    theirs = rms(np.diff(tone_map(footage.by_blender[1]), axis=0))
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
        squared_flicker(each, one, other, footage.vectors) for each in (ours, *footage.by_blender)
    )
    patches = [worst_patch(*each) for each in zip(ours, alone, one, other, strict=True)]
    yield {
        "Shot": footage.shot.name,
        "Gain": _gain(footage, ours),
        "Flicker": f"{np.sqrt(flicker / min(theirs)):.2f}",
        **(
            {"Temporal 4": _gain(footage, footage.denoised(0, 4))}
            if footage.shot in BLURRED
            else {}
        ),
        "Worst patch": "{:+.2f}, {:+.2f}".format(*np.min(patches, axis=0)),
        "Light": _light(footage, ours) if footage.shot.name.startswith(_WITH_SMALL_LIGHTS) else "",
    }


def specks(footage: Footage) -> Rows:
    """Measure the contrast that moving specks keep, from the change between two frames."""
    truth = footage.references.mean(axis=0)
    for subpixels in footage.shot.subpixels:
        ours = footage.denoised(subpixels, RADIUS)
        by_blender = change_kept(footage.by_blender[0], truth)
        yield {
            "Shot": footage.shot.name,
            "Subpixels": str(subpixels or "automatic"),
            "Gain": _gain(footage, ours),
            "Contrast": f"{change_kept(ours, truth) / by_blender:.2f}",
        }


def keyed(footage: Footage) -> Rows:
    """Measure how much of an animated light's change survives temporal denoising."""
    assert footage.shot.steady
    shots = footage.traced(0), Footage(footage.folder, footage.shot.steady).traced(0)
    noisy = [np.stack([each.noisy("Combined") for each in shot[RADIUS:-RADIUS]]) for shot in shots]
    plain = [[replace(each, shared_sample=None) for each in shot] for shot in shots]
    row = {"Shot": footage.shot.name}
    for title, pair in ("In Blender", shots), ("From files", plain):
        ours = [denoised(each, RADIUS, RADIUS) for each in pair]
        row[title] = f"{light_kept(ours[0] - ours[1], noisy[0] - noisy[1]):.2f}"
    yield row


def _blenders_frames(footage: Footage) -> Array:
    return np.concatenate(footage.by_blender)


def _gain(footage: Footage, images: Array) -> str:
    def error(frames: Array) -> float:
        one, other = (np.resize(each, frames.shape) for each in footage.references)
        return squared_error(frames, one, other)

    return f"{10 * np.log10(error(_blenders_frames(footage)) / error(images)):+.2f}"


def _light(footage: Footage, images: Array) -> str:
    """Return the light that bright specks keep, relative to Blender's denoiser."""

    def light(frames: Array) -> float:
        references = np.resize(footage.references.mean(axis=0), frames.shape)
        return float(np.mean(list(map(small_light, frames, references))))

    return f"{light(images) / light(_blenders_frames(footage)):.2f}"
