"""The measurements on stills."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from denoise_core import Denoiser
from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array

from . import renders
from .measures import psnr, rms, tone_map
from .sheets import Row, shown

Passes = Mapping[str, Array]


def load(path: Path) -> Passes:
    (passes,) = read_passes(path).values()
    return passes


def measure(folder: Path, build: renders.Builder, samples: int) -> tuple[dict[str, str], Row]:
    """A row of the table, and a row of pictures."""
    noisy = load(renders.still(folder, build, samples))
    converged = load(renders.still(folder, build, renders.STILL_REFERENCE_SAMPLES))
    raw, guides = noisy["Noisy Image"], _guides(noisy)
    with Denoiser() as high, Denoiser(quality="best") as best, Denoiser(alpha="denoise") as alpha:
        clean = high.denoise_passes(noisy)
        pictures = {
            "high": high.denoise(raw, *guides),
            "best": best.denoise(raw, *guides),
            "all passes": clean["Combined"],
        }
        parts = _gains_of_parts(high, noisy, clean, converged)
        alpha_error = _alpha_error(alpha, noisy, converged)
    reference = converged["Combined"]
    blender, worst = psnr(noisy["Combined"], reference), min(parts, key=lambda name: parts[name])
    figures = {
        "Scene": build.__name__,
        "Samples": str(samples),
        "Noisy": f"{psnr(raw, reference):.2f}",
        "Blender": f"{blender:.2f}",
        **{name: f"{psnr(image, reference) - blender:+.2f}" for name, image in pictures.items()},
        "Worst part": f"{parts[worst]:+.2f} ({worst})",
        "Sum error": f"{_sum_error(noisy, clean):.0e}",
        "Alpha error": alpha_error,
    }
    shows = {
        f"{samples} samples": raw,
        "Blender": noisy["Combined"],
        "Quell, all passes": clean["Combined"],
        "Reference": reference,
    }
    return figures, {caption: shown(image) for caption, image in shows.items()}


def _guides(passes: Passes) -> tuple[Array, Array]:
    return passes["Denoising Albedo"], passes["Denoising Normal"]


def _groups(passes: Passes) -> dict[str, Array]:
    return {name: passes[name] for name in passes if name.startswith("Combined_")}


def _products(passes: Passes) -> dict[str, Array]:
    """Each light pass times its colour, under the names of Blender 4 or 5."""
    products = {}
    for name in passes:
        for step, color in (
            ("Direct", "Color"),
            ("Indirect", "Color"),
            ("Dir", "Col"),
            ("Ind", "Col"),
        ):
            if name.endswith(step):
                products[name] = passes[name] * passes.get(name.replace(step, color), 1)
    return products


def _gains_of_parts(
    denoiser: Denoiser, noisy: Passes, clean: Passes, converged: Passes
) -> dict[str, float]:
    """Decibels that each group and light pass gains on denoising it alone.

    A reference that went through the network shares that run's errors and would favour it, so
    the difference is taken on the raw reference, whose noise adds the same to both sides.
    """
    before, after, truth = (_groups(each) | _products(each) for each in (noisy, clean, converged))
    gains = {}
    for name in (name for name in before if before[name].any()):
        alone = denoiser.denoise(before[name], *_guides(noisy))
        cleaned = denoiser.denoise(truth[name], *_guides(converged))
        raw = tone_map(truth[name])
        added = rms(tone_map(after[name]) - raw) ** 2 - rms(tone_map(alone) - raw) ** 2
        error = rms(tone_map(alone) - tone_map(cleaned)) ** 2
        gains[name] = float(-10 * np.log10(max(1 + added / error, 1e-3)))
    return gains


def _sum_error(noisy: Passes, clean: Passes) -> float:
    """The largest relative error of the light passes' sum, and of the groups' if they are all."""
    opaque = noisy["Combined"][..., 3].min() == 1
    extras = {"Emit", "Emission", *(("Env", "Environment") if opaque else ())} & set(clean)
    sums = [sum(_products(clean).values()) + sum(clean[name] for name in extras)]
    if np.allclose(sum(_groups(noisy).values()), noisy["Noisy Image"][..., :3], atol=1e-5):
        sums.append(sum(_groups(clean).values()))
    whole = clean["Combined"][..., :3]
    return max(float(np.max(np.abs(total - whole) / (whole + 1e-3))) for total in sums)


def _alpha_error(denoiser: Denoiser, noisy: Passes, converged: Passes) -> str:
    """The RMS error of the denoised alpha as a share of the noisy one's."""
    raw, truth = noisy["Noisy Image"], converged["Noisy Image"][..., 3]
    if truth.min() > 0.999:
        return ""
    clean = denoiser.denoise(raw, *_guides(noisy))
    return f"{rms(clean[..., 3] - truth) / rms(raw[..., 3] - truth):.2f}"
