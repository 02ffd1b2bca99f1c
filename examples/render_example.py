"""Render `noisy.exr`, and draw the README's picture of it before and after denoising.

Needs `bpy` and Pillow. From the checkout's root: python -m examples.render_example
"""

from pathlib import Path

from benchmarks.quality import renders, scenes
from benchmarks.quality.sheets import sheet, shown
from benchmarks.quality.stills import load
from denoise_core import denoise

EXAMPLES = Path(__file__).resolve().parent
SAMPLES = 8

scene = scenes.interior()
# One light group shows what `--passes all` does, and keeps the file small.
layer = scene.view_layers[0]
layer.lightgroups.remove(layer.lightgroups["lamp"])
renders.render(scene, EXAMPLES / "noisy.exr", SAMPLES, (480, 270), denoise=False, depth="16")

passes = load(EXAMPLES / "noisy.exr")
clean = denoise(passes["Combined"], passes["Denoising Albedo"], passes["Denoising Normal"])
pair = {f"Cycles, {SAMPLES} samples": shown(passes["Combined"]), "Quell": shown(clean)}
sheet([pair]).save(EXAMPLES.parent / "docs" / "images" / "before-after.png")
