"""Compares Blender's denoiser and Quell's defaults on one scene, against converged renders."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array

from ..blender_host import ADDON
from ..quality.measures import UNSEEN, tone_map
from ..quality.renders import Builder, render

SIZE, SAMPLES, CONVERGED = (96, 64), (16, 256), 2048
MOST_LOSS = 0.3
"""How far Quell may fall below Blender's denoiser in a scene, in decibels."""


@dataclass(frozen=True)
class Score:
    color: float
    """The RMS error after tone mapping."""
    alpha: float
    light: float
    """The picture's total light, as a fraction of the converged render's."""


@dataclass(frozen=True)
class Comparison:
    pictures: dict[str, Array]
    blender: Score
    quell: Score

    @property
    def gains(self) -> tuple[float, float]:
        """Quell's gains over Blender's denoiser in colour and in alpha, in decibels."""
        ratios = self.blender.color / self.quell.color, self.blender.alpha / self.quell.alpha
        color, alpha = 20 * np.log10(ratios)
        return float(color), float(alpha)


def compare(
    folder: Path, build: Builder, samples: int, converged: int, seed: int = 0
) -> Comparison:
    """Render and score a scene with both denoisers. Converged renders are cached in `folder`."""

    def picture(scene: Any, kind: str, count: int, seed: int = seed) -> Array:
        path = folder / f"{build.__name__}_{kind}_{count}_{seed}.exr"
        if kind != "converged" or not path.exists():
            render(scene, path, count, SIZE, denoise=kind != "converged", seed=seed)
        return exposure_of(scene) * read_passes(path)["ViewLayer", ""]["Combined"]

    # Build the scene only once: Blender orders a primitive's faces differently each time.
    scene = build()
    one, other = (picture(scene, "converged", converged, each) for each in (0, 1))
    pictures = {"Blender": picture(scene, "blender", samples)}
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.enabled = True
    pictures["Quell"] = picture(scene, "quell", samples)
    blender, quell = (score(each, one, other) for each in pictures.values())
    return Comparison(pictures | {"Converged": (one + other) / 2}, blender, quell)


def exposure_of(scene: Any) -> Array:
    return np.array([2**scene.view_settings.exposure] * 3 + [1], np.float32)


def score(image: Array, one: Array, other: Array) -> Score:
    """Score an image against two references, whose noise cancels in the product of the errors."""

    def seen(rgba: Array) -> Array:
        return np.dstack([np.sign(rgba[..., :3]) * tone_map(np.abs(rgba)), rgba[..., 3]])

    errors = (seen(image) - seen(one)) * (seen(image) - seen(other))
    color, alpha = (max(part.mean(), UNSEEN) ** 0.5 for part in np.split(errors, [3], axis=2))
    return Score(color, alpha, float(image[..., :3].sum() / (one + other)[..., :3].sum() * 2))
