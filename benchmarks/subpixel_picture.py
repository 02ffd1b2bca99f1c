"""Draws the manual's picture of what subpixels are. It needs matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from denoise_core.filter.arrays import Array

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "subpixels.png"
_DARK, _LIGHT = 0.2, 0.85
_TITLES = (
    "Cycles averages a pixel's\n16 samples, and forgets\nwhere the edge was.",
    "Quell shares the same\n16 samples among\n2 x 2 subpixels.",
    "It denoises that finer\npicture, in which the\nedge still shows.",
    "It filters the result\ndown to the size\nthat you asked for.",
)


def brightness(x: Array, y: Array) -> Array:
    """Return the true brightness at points within a pixel that a slanted edge crosses."""
    return np.where(y + 0.6 * x > 0.75, _LIGHT, _DARK)


def quarter_means(values: Array) -> Array:
    means: Array = values.reshape(2, len(values) // 2, 2, -1).mean((1, 3))
    return means


def draw() -> None:
    random = np.random.default_rng(3)
    y, x = (np.indices((4, 4)) + random.uniform(0.2, 0.8, (2, 4, 4))) / 4
    samples = (brightness(x, y) * random.uniform(0.4, 1.6, x.shape)).clip(0, 1)
    clean = quarter_means(brightness(*(np.indices((64, 64))[::-1] + 0.5) / 64))
    images = samples.mean(keepdims=True), quarter_means(samples), clean, clean.mean(keepdims=True)
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    for step, (axes, image) in enumerate(zip(figure.subplots(1, 4), images, strict=True)):
        edges = np.linspace(0, 1, len(image) + 1)
        axes.pcolormesh(edges, edges, image, cmap="gray", vmin=0, vmax=1, edgecolors="#e8792b")
        if step < 2:
            axes.scatter(x, y, 60, samples, cmap="gray", vmin=0, vmax=1, edgecolors="#2b79e8")
        axes.set_title(f"{step + 1}. {_TITLES[step]}", fontsize=9, loc="left")
        axes.set(aspect=1, xticks=[], yticks=[])
    figure.savefig(PICTURE, dpi=100)


if __name__ == "__main__":
    draw()
