"""Print Quell's gains over Blender's denoiser at equal time. The first run takes 1 to 3 hours."""

import argparse
from ast import literal_eval
from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING
from unittest import mock

import numpy as np

from ..blender_host import installed
from ..quality.measures import squared_error

if TYPE_CHECKING:
    from .crops import Crop, Mode

SETTINGS = ((16, 0), (64, 0), (256, 0), (4096, 0.03), (4096, 0.01))
"""Pairs of a sample count and an adaptive sampling threshold, where 0 is off."""
CONVERGED = 2048
# Denoising time stops growing at this sample count.
FULL_EFFORT = 48
# The scored part of a crop. Near the edges both denoisers lack context.
INSIDE = np.s_[6:-6, 6:-6]
# The modelled GPU traces rays and runs networks this many times as fast as the CPU.
CARD = 30


@cache
def overhead(folder: Path, denoiser: str, samples: int, scale: int, speed: int = 1) -> float:
    """Return the seconds that denoising adds to a frame, with networks `speed` times as fast."""
    from .crops import Mode, empty_frame

    samples = min(samples, FULL_EFFORT) // scale**2 * scale**2
    ours, bare = Mode(denoiser, samples, subpixels=scale), Mode("none", samples)
    (seconds, networks), (rays, _) = (empty_frame(folder, each) for each in (ours, bare))
    # Blender's denoiser runs entirely on a GPU, whereas Quell leaves some work to the CPU.
    networks = networks if denoiser == "Quell" else seconds - rays
    return seconds - rays - networks + networks / speed


def gains(
    folder: Path, crop: "Crop", ours: "Mode", reference: int, ladder: Sequence["Mode"]
) -> tuple[float, float, float]:
    """Return the gains in decibels: at equal sampling, equal CPU time and equal modelled GPU time.

    `ladder` lists the renders to which Blender's curve of quality against time is fitted.
    """
    from .crops import FRAME_PIXELS, HEIGHT, WIDTH, Mode, rendered

    shoot = partial(rendered, folder, crop)
    converged = [shoot(Mode("none", reference, seed=seed)) for seed in (1, 2)]

    def decibels(mode: Mode) -> float:
        error = squared_error(*(each.pixels[INSIDE] for each in (shoot(mode), *converged)))
        return float(-10 * np.log10(error))

    a_sample = fmean(each.seconds for each in converged) / reference
    set_up = max(shoot(Mode("Blender", 16)).seconds - 16 * a_sample, 0)

    def seconds(mode: Mode, speed: int) -> float:
        rays = shoot(mode).seconds - set_up if mode.threshold else mode.samples * a_sample
        frame = rays * FRAME_PIXELS / (WIDTH * HEIGHT)
        added = overhead(folder, mode.denoiser, mode.samples, shoot(mode).scale, speed)
        return set_up + frame / speed + added

    def handicap(speed: int) -> float:
        """Return the decibels that Blender would gain if it had Quell's extra time."""
        times = [np.log(seconds(each, speed)) for each in ladder]
        slope = np.polyfit(times, [decibels(each) for each in ladder], 1)[0]
        return float(slope * np.log(seconds(ours, speed) / seconds(theirs, speed)))

    theirs = Mode("Blender", ours.samples, ours.threshold)
    gain = decibels(ours) - decibels(theirs)
    return gain, gain - handicap(1), gain - handicap(CARD)


def main() -> None:
    from .crops import CROPS, TUNING, Mode

    parser = argparse.ArgumentParser("python -m benchmarks.equal_time", description=__doc__)
    parser.add_argument(
        "--scales", action="store_true", help="try each scale on the crops for tuning"
    )
    parser.add_argument(
        "--constant", nargs=2, default=(), help="a constant's dotted name, and its value"
    )
    parser.add_argument("--crops", nargs="+", choices=[each.name for each in CROPS])
    parser.add_argument(
        "--sampling", nargs="+", type=float, help="sample counts or noise thresholds"
    )
    parser.add_argument("--reference", type=int, default=CONVERGED, help="the references' samples")
    parser.add_argument("--renders", type=Path, default=Path("build/equal_time"))
    arguments = parser.parse_args()
    folder = arguments.renders.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.constant:
        mock.patch(arguments.constant[0], literal_eval(arguments.constant[1])).start()
    usual = TUNING if arguments.scales or arguments.constant else CROPS
    crops = [each for each in CROPS if each.name in (arguments.crops or ())] or usual
    asked = [(int(n), 0) if n >= 1 else (SETTINGS[-1][0], n) for n in arguments.sampling or ()]
    settings = asked or SETTINGS
    ladder = [Mode("Blender", *each) for each in (settings if len(settings) > 2 else SETTINGS)]
    scales, lines = (2, 3, 4) if arguments.scales else (0,), []
    for (samples, threshold), scale in product(settings, scales):
        mode = Mode("Quell", samples, threshold, scale)
        found = [gains(folder, crop, mode, arguments.reference, ladder) for crop in crops]
        same_samples, same_time, on_a_card = np.array(found).T
        cells = [f"{gain:+.1f}" for gain in same_time]
        cells += [f"{each.mean():+.2f}" for each in (same_time, same_samples, on_a_card)]
        cells += [f"{on_a_card.min():+.1f}"]
        name = f"Threshold {mode.threshold}" if mode.threshold else f"{mode.samples} samples"
        lines.append(" | ".join([name + f", scale {mode.subpixels}" * arguments.scales, *cells]))
    heads = ["Sampling", *(crop.name for crop in crops), "Mean", "At equal sampling"]
    heads += ["On a modelled card", "Least there"]
    for line in (" | ".join(heads), " | ".join(["---"] * len(heads)), *lines):
        print(f"| {line} |")
    added = overhead(folder, "Quell", 16, 2) / overhead(folder, "Blender", 16, 1)
    print(f"\nAt 16 samples and 2 x 2, Quell adds {added:.2f} of the time that Blender's adds.")


with installed():
    main()
