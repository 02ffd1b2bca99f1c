"""Renders with light passes."""

from pathlib import Path

import numpy as np

from denoise_core.files.passes import read_passes

from .pictures import noisy_render

GROUPS = ["Combined_key", "Combined_fill", "Combined_sky"]
COLORS = {
    f"{lobe} {step}": f"{lobe} Color"
    for lobe in ("Diffuse", "Glossy", "Transmission")
    for step in ("Direct", "Indirect")
}
PLAIN = ["Volume Direct", "Emission"]


def example_render():
    """The colour, albedo and normal of the Cycles render in `examples/`."""
    (passes,) = read_passes(Path(__file__).parents[2] / "examples" / "noisy.exr").values()
    names = "Combined", "Denoising Albedo", "Denoising Normal"
    return [np.array(passes[name][..., :3], np.float32) for name in names]


def lit_render(height=32, width=40, seed=0, samples=4):
    """Made-up passes, named as in Blender 5, that obey both of Cycles' sums. None transmits."""
    _, albedo, normal = noisy_render(height, width, seed)
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width][..., None]
    passes = {
        "Diffuse Color": albedo.clip(0, 1),
        # Black outside a patch, and in one channel inside it.
        "Glossy Color": (x < width / 2) * np.array([0.5, 0.2, 0]),
        "Transmission Color": 0 * albedo,
    }
    shape = len(COLORS) + len(PLAIN), len(GROUPS)
    phases, tints = random.uniform(0, 6, (2, *shape, 1, 1, 1)), random.random((*shape, 1, 1, 3))
    light = tints * np.exp(np.sin(x / 9 + phases[0]) + np.sin(y / 7 + phases[1])) / 8
    light *= random.gamma(samples / 4, 4 / samples, (*shape, height, width, 1))
    for index, color in enumerate(COLORS.values()):
        light[index] *= passes[color].any()
    passes |= dict(zip([*COLORS, *PLAIN], light.sum(axis=1), strict=True))
    for index, color in enumerate(COLORS.values()):
        light[index] *= passes[color]
    passes |= dict(zip(GROUPS, light.sum(axis=0), strict=True))
    passes |= {
        "Combined": np.dstack([light.sum(axis=(0, 1)), np.ones((height, width))]),
        "Denoising Albedo": albedo,
        "Denoising Normal": normal,
    }
    return {name: image.astype(np.float32) for name, image in passes.items()}


def products(passes):
    """What each light pass adds to the picture."""
    lit = {name: np.float64(passes[name]) * passes[color] for name, color in COLORS.items()}
    return lit | {name: np.float64(passes[name]) for name in PLAIN}
