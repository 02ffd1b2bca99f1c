"""Processor time for a 1080p frame with subpixels 2 and temporal 2, with the networks made free.

`python -m benchmarks.around_the_networks OTHER` sets it beside that of another checkout, whose
kernels are built. It is what a graphics card of any speed would have to wait for.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

SIZE, SPEED, FRAMES = (2160, 3840), 6.6, 6


def frames() -> Iterator[dict[str, Any]]:
    rows, columns = np.ogrid[: SIZE[0], : SIZE[1]]
    vector = np.tile(np.array([-SPEED, 0, -SPEED, 0], np.float32), (*SIZE, 1))
    for number in range(FRAMES):
        waves = np.sin((columns - SPEED * number) / 18 + np.sin(rows / 28), dtype=np.float32)
        albedo = 0.5 + waves[..., None] * np.array([0.3, 0.2, 0.1], np.float32)
        noise = np.random.default_rng(number).random((*SIZE, 1), np.float32)
        color = np.dstack([albedo * (0.5 + noise), np.ones_like(noise)])
        yield {"Combined": color, "albedo": albedo, "normal": albedo, "Vector": vector}


def seconds_a_frame() -> float:
    """Of the frames that have every neighbour, and bring a new one into the window."""
    from denoise_core import Denoiser
    from denoise_core.backends.cpu.backend import Cpu

    spent = 0.0

    def run(_: Any, network: Any, encoding: Any, sources: Any, target: Any, *rest: Any) -> None:
        nonlocal spent
        start = time.process_time()
        target[...] = 0.5  # So that the blend takes each neighbour.
        spent += time.process_time() - start

    shot, times = list(frames()), []
    with mock.patch.object(Cpu, "run", run), Denoiser(subpixels=2, backend="cpu") as denoiser:
        for _ in denoiser.denoise_sequence(shot, temporal=2):
            times.append(time.process_time() - spent)
    return float(np.median(np.diff(times)[1:-2]))


def in_checkout(folder: Path) -> float:
    variables = os.environ | {"PYTHONPATH": str(folder.absolute()), "QUELL_THREADS": "1"}
    return float(subprocess.check_output([sys.executable, "-P", __file__], env=variables))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=Path)
    if other := parser.parse_args().other:
        ours, theirs = map(in_checkout, (Path(__file__).parents[1], other))
        print(f"{ours:.2f} s here, {theirs:.2f} s there: {ours / theirs:.2f}x")
    else:
        print(seconds_a_frame())
