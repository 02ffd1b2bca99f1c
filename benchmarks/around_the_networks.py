"""Processor time for a 1080p frame with subpixels 2 and temporal 2, with the networks made free.

`python -m benchmarks.around_the_networks OTHER` sets it beside that of another checkout, whose
kernels are built. With a model of a card, it is what one of any speed would have to wait for.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from .free_card import Clock, FreeCard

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


def seconds_a_frame(*, on_card: bool) -> float:
    """Of the frames that have every neighbour, and bring a new one into the window."""
    from denoise_core import Denoiser
    from denoise_core.backends.cpu.backend import Cpu

    def run(_: Any, network: Any, encoding: Any, sources: Any, target: Any, *rest: Any) -> None:
        with nullcontext() if on_card else Clock.stopped():
            target[...] = 0.5  # So that the blend takes each neighbour.

    shot = list(frames())
    with mock.patch.object(Cpu, "run", run), Denoiser(subpixels=2, backend="cpu") as denoiser:
        if on_card:
            FreeCard.install(denoiser._runner)
        times = [Clock.now() for _ in denoiser.denoise_sequence(shot, temporal=2)]
    return float(np.median(np.diff(times)[1:-2]))


def in_checkout(folder: Path, *flags: str) -> float:
    command = [sys.executable, "-m", __spec__.name, "--only", str(folder.absolute()), *flags]
    return float(subprocess.check_output(command, env=os.environ | {"QUELL_THREADS": "1"}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--only", action="store_true", help="print just that checkout's seconds")
    parser.add_argument("--on-card", action="store_true", help="with --only: on the model")
    arguments, here = parser.parse_args(), Path(__file__).parents[1]
    if arguments.only:
        sys.path.insert(0, str(arguments.other))
        print(seconds_a_frame(on_card=arguments.on_card))
    else:
        theirs = in_checkout(arguments.other)
        for title, flags in ("On the processor", []), ("On a modelled card", ["--on-card"]):
            ours = in_checkout(here, *flags)
            print(f"{title}: {ours:.2f} s here, {theirs:.2f} s there: {ours / theirs:.2f}x")
