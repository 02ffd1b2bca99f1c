"""Draw the README's first picture: `python -m benchmarks.front_picture PICTURE`. It needs `bpy`.

Both denoisers render the whole frame, and Blender gets samples until it has had as much time.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from denoise_core.filter.arrays import Array

from .blender_host import installed
from .quality.sheets import sheet, shown

SAMPLES, CONVERGED, PERCENTAGE = 16, 1024, 25
# The close-up's place in the rendered frame, in pixels from the lower left corner.
LEFT, BOTTOM, SIDE = 100, 330, 120


def close_up(folder: str, denoiser: str, samples: int) -> tuple[Array, float]:
    """Return the close-up and the frame's CPU time. The reference renders only the close-up."""
    from .equal_time.crops import Crop, Mode, measure, open_scene, pixels_of

    scene = open_scene(Crop("staircase", "", 0.5, 0.5))
    settings = scene.render
    settings.resolution_percentage, settings.use_crop_to_border = PERCENTAGE, False
    settings.use_border = denoiser == "none"
    for axis, start in ("x", LEFT), ("y", BOTTOM):
        length = getattr(settings, f"resolution_{axis}") * PERCENTAGE / 100
        setattr(settings, f"border_min_{axis}", (start - 1) / length)
        setattr(settings, f"border_max_{axis}", (start + SIDE + 1) / length)
    began = time.process_time()
    pixels = pixels_of(measure(Path(folder, "frame.exr"), scene, Mode(denoiser, samples)))
    return shown(pixels[np.s_[BOTTOM:, LEFT:]][:SIDE, :SIDE]), time.process_time() - began


if __name__ == "__main__":
    with installed(), TemporaryDirectory() as scratch:
        close_up(scratch, "Quell", 8)  # A warm-up.
        ours, our_seconds = close_up(scratch, "Quell", SAMPLES)
        samples, seconds = SAMPLES - 1, 0.0
        while seconds < our_seconds:
            samples += 1
            theirs, seconds = close_up(scratch, "Blender", samples)
        row = {
            f"Blender: {samples} samples, {seconds:.0f} processor seconds": theirs,
            f"Quell: {SAMPLES} samples, {our_seconds:.0f} processor seconds": ours,
            f"Not denoised: {CONVERGED} samples": close_up(scratch, "none", CONVERGED)[0],
        }
    sheet([row], zoom=3).save(sys.argv[1])
