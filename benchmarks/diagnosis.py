"""Checks the thresholds by which fireflies are told from an ordinary render.

`python -m benchmarks.diagnosis FOLDER`, with shots from `tools.training.temporal.render` in it.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from denoise_core import Denoiser
from denoise_core.correct.spikes import find_spikes

from .animation.traces import as_frames


def alarms(folder: Path) -> None:
    counts: Counter[str] = Counter()
    for path in sorted(each for each in folder.glob("*.npz") if each.stat().st_size):
        shot = np.load(path)
        first = as_frames(shot)[0]
        roles = first.roles.color, first.roles.albedo, first.roles.normal
        noisy = [first.traced(name) for name in roles if name]
        versions = {"noisy": noisy, "cleaner": np.split(shot["references"][0], 3, axis=2)}
        for name, (color, *guides) in versions.items():
            counts[f"{name}: all"] += 1
            counts[f"{name}: spikes"] += find_spikes(color, guides.copy, 1) is not None
    print(*(f"{name}: {count}" for name, count in sorted(counts.items())), sep="\n")


def harm() -> None:
    """Print how many pixels a bright spot spoils. At 2 x 2 it is not removed as a spike."""
    color = np.random.default_rng(0).gamma(8, 1 / 32, (96, 128, 3)).astype(np.float32)
    denoiser = Denoiser()
    usual = denoiser.denoise(color)
    for times in 10 ** np.arange(1.0, 6):
        color[40:42, 60:62] = times / 4
        spoiled = (np.abs(denoiser.denoise(color) / usual - 1) > 0.1).any(axis=2).sum()
        print(f"{times:.0f} times the picture: {spoiled} pixels are off by a tenth")


if __name__ == "__main__":
    alarms(Path(sys.argv[1]))
    harm()
