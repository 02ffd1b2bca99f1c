"""Sweep optical flow's thresholds for still areas, and print the false and the missed motion."""

import argparse
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.temporal import flow

from . import SCORED_INDICES
from .examples import Shot, prepared_shots


def report(shots: Sequence[Shot]) -> str:
    false, errors = [], []
    for shot in shots:
        before, now = (shot.frames[each].motion_features for each in SCORED_INDICES)
        found = flow.estimate(now, before, threads=1)
        moves = np.abs(shot.motion).max(axis=2) > 1e-3
        if moves.any():
            errors.append(np.linalg.norm(found - shot.motion, axis=2)[moves].clip(max=1).mean())
        else:
            false.append(found.any(axis=2).mean())
    return (
        f"{np.mean(false):.1%} of a still set moves; "
        f"what moves is off by {np.mean(errors):.3f} pixels, counted up to 1"
    )


def sweep(shots: Sequence[Shot]) -> None:
    for values in product((2, 4), (0.5, 0.65, 0.8), (0, 3e-4, 1e-3, 3e-3)):
        flow._AROUND, flow._LEFT_BY_NOISE, flow._BLOTCHES = values
        print(values, report(shots), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m tools.training.temporal.flow", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of rendered shots")
    paths = sorted(parser.parse_args().folder.glob("*.npz"))
    sweep(list(prepared_shots(Runner(Options.of()), paths)))
