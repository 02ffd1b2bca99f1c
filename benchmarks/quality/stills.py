"""The measurements on stills."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from denoise_core import Denoiser
from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array

from . import renders
from .measures import rms, tone_map
from .sheets import Row, shown

Passes = Mapping[str, Array]


def load(path: Path) -> Passes:
    (passes,) = read_passes(path).values()
    return passes


@dataclass(frozen=True)
class Reference:
    """A converged render. It is not denoised, since that would favour the denoiser used on it."""

    pixels: Array
    noise: float
    """The reference's own mean squared error, which is subtracted from every picture's."""

    @classmethod
    def of(cls, raw: Array, denoised: Array, earlier: Array) -> "Reference":
        """Estimate a converged render's noise. `earlier` is the noisy render with most samples."""
        ratio = renders.STILL_REFERENCE_SAMPLES / max(renders.STILL_SAMPLES)
        # Both estimates are too high, so take the lower. The first counts lost detail as noise, and
        # the second underrates how fast Cycles converges.
        return cls(raw, min(_error(denoised, raw), _error(earlier, raw) / (1 + ratio)))

    def psnr(self, image: Array) -> float:
        return float(-10 * np.log10(_error(image, self.pixels) - self.noise))


def _error(image: Array, other: Array) -> float:
    return rms(tone_map(image) - tone_map(other)) ** 2


def measure(folder: Path, build: renders.Builder, samples: int) -> tuple[dict[str, str], Row]:
    """Measure a scene, and return its row of the table and its row of pictures."""
    noisy = load(renders.still(folder, build, samples))
    converged = load(renders.still(folder, build, renders.STILL_REFERENCE_SAMPLES))
    earlier = load(renders.still(folder, build, max(renders.STILL_SAMPLES)))
    raw, guides = noisy["Noisy Image"], _guides(noisy)
    with Denoiser() as high, Denoiser(quality="best") as best:
        clean = high.denoise_passes(noisy)
        pictures = {
            "high": high.denoise(raw, *guides),
            "best": best.denoise(raw, *guides),
            "all passes": clean["Combined"],
        }
        parts = _gains_of_parts(high, noisy, clean, converged, earlier)
        sum_error = _sum_error(high, noisy)
        alpha_error = _alpha_error(high, noisy, converged)
    psnr = Reference.of(
        converged["Noisy Image"], converged["Combined"], earlier["Noisy Image"]
    ).psnr
    blender, worst = psnr(noisy["Combined"]), min(parts, key=lambda name: parts[name])
    figures = {
        "Scene": build.__name__,
        "Samples": str(samples),
        "Noisy": f"{psnr(raw):.2f}",
        "Blender": f"{blender:.2f}",
        **{name: f"{psnr(image) - blender:+.2f}" for name, image in pictures.items()},
        "Worst part": f"{parts[worst]:+.2f} ({worst})",
        "Sum error": f"{sum_error:.0e}",
        "Alpha error": alpha_error,
    }
    shows = {
        f"{samples} samples": raw,
        "Blender": noisy["Combined"],
        "Quell, all passes": clean["Combined"],
        "Reference": converged["Combined"],
    }
    return figures, {caption: shown(image) for caption, image in shows.items()}


def _guides(passes: Passes) -> tuple[Array, Array]:
    return passes["Denoising Albedo"], passes["Denoising Normal"]


def _groups(passes: Passes) -> dict[str, Array]:
    return {name: passes[name] for name in passes if name.startswith("Combined_")}


def _products(passes: Passes) -> dict[str, Array]:
    """Return what each light pass adds to Combined. Pass names may be Blender 4's or 5's."""
    opaque = passes["Combined"][..., 3].min() > 0.999
    plain = ("Emit", "Emission", *(("Env", "Environment") if opaque else ()))
    products = {name: passes[name] for name in plain if name in passes}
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
    denoiser: Denoiser, noisy: Passes, clean: Passes, converged: Passes, earlier: Passes
) -> dict[str, float]:
    """Return the decibels that each light group and light pass gains over being denoised alone."""
    before, after, truth, rough = (
        _groups(each) | _products(each) for each in (noisy, clean, converged, earlier)
    )
    gains = {}
    # A pass that is empty but for Cycles' rounding has nothing to gain.
    for name in (name for name in before if before[name].max() > 1e-6):
        alone = denoiser.denoise(before[name], *_guides(noisy))
        denoised = denoiser.denoise(truth[name], *_guides(converged))
        psnr = Reference.of(truth[name], denoised, rough[name]).psnr
        gains[name] = psnr(after[name]) - psnr(alone)
    return gains


def _sum_error(denoiser: Denoiser, noisy: Passes) -> float:
    """Return the largest relative error of the light groups' or light passes' sum from Combined.

    An extra group is added for the light that is in no group.
    """
    rest = np.maximum(noisy["Noisy Image"][..., :3] - sum(_groups(noisy).values()), 0)
    clean = denoiser.denoise_passes({**noisy, "Combined_rest": rest})
    whole, sums = clean["Combined"][..., :3], (_groups(clean), _products(clean))
    return max(float(np.max(np.abs(sum(each.values()) - whole) / (whole + 1e-6))) for each in sums)


def _alpha_error(denoiser: Denoiser, noisy: Passes, converged: Passes) -> str:
    """The RMS error of the denoised alpha as a share of the noisy one's."""
    raw, truth = noisy["Noisy Image"], converged["Noisy Image"][..., 3]
    if truth.min() > 0.999:
        return ""
    clean = denoiser.denoise(raw, *_guides(noisy))
    return f"{rms(clean[..., 3] - truth) / rms(raw[..., 3] - truth):.2f}"
