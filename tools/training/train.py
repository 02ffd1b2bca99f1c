"""Train the two blending networks on rendered shots, and write their weights into the package."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from denoise_core.network.tza import format_tza
from denoise_core.temporal.blend import DETAIL_WEIGHTS, NEIGHBOUR_WEIGHTS

from . import SIDE, examples
from .examples import Example
from .model import Parameters, blend, exported, new_parameters

# Each with its examples, its file and its steps. The second learns from what the first makes.
NETWORKS = {
    "neighbour": (examples.neighbours, NEIGHBOUR_WEIGHTS, 6000),
    "detail": (examples.detail, DETAIL_WEIGHTS, 2000),
}
_HELD_OUT = 10
"""One shot in so many is kept for the report."""
_BATCH, _CROP, _PATCH = 6, 64, 16
_LEARNING_RATE = 2e-3
# What flicker, and patches that get worse than the frame alone, count for beside the error.
_FLICKER, _HARM = 0.7, 6

Batch = Mapping[str, Tensor]


def toned(roots: Tensor) -> Tensor:
    """About the benchmark's curve, but it goes on rising, so that highlights count too."""
    return roots * torch.rsqrt(1 + roots**2) + 0.05 * torch.log1p(roots)


def measures(roots: Tensor, batch: Batch, exposure: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each example's squared error, squared flicker and harm, as shares of the frames' alone."""
    truth, calm, alone = (
        toned(batch[name][:, 0] * exposure) for name in ("truth", "calm", "alone")
    )
    ours = toned(roots * exposure)
    side = roots.shape[-1]
    grid = torch.stack(torch.meshgrid(*[torch.arange(side)] * 2, indexing="xy"), -1)
    places = (grid + batch["vectors"][1::2, 0].permute(0, 2, 3, 1)) / (side - 1) * 2 - 1
    seen = (places.abs() <= 1).all(-1)[:, None]

    def flicker(errors: Tensor) -> Tensor:
        before = functional.grid_sample(errors[::2], places, align_corners=True)
        return ((errors[1::2] - before) * seen).square().mean((1, 2, 3)) + 1e-7

    def patches(errors: Tensor) -> Tensor:
        means = functional.avg_pool2d(errors.square().mean(1), _PATCH)
        return means.reshape(len(places), -1) + 1e-7

    now, before = patches(ours - truth), patches(alone - truth)
    harm = (now - before).relu() / (before + before.mean(1, keepdim=True) / 10)
    left = flicker(ours - calm) / flicker(alone - calm)
    return now.mean(1) / before.mean(1), left, harm.mean(1)


def varied(example: Example, random: np.random.Generator) -> Example:
    """A crop, mirrored or turned."""
    top, left = 4 * random.integers((SIDE - _CROP) // 4 + 1, size=2)
    (across, down), turned = random.choice([1, -1], 2), random.random() < 0.5
    result = {}
    for name, images in example.items():
        shrink = SIDE // images.shape[-1]
        rows, columns = (slice(at // shrink, (at + _CROP) // shrink) for at in (top, left))
        crop = images[..., rows, columns][..., ::down, ::across]
        result[name] = crop.swapaxes(-1, -2) if turned else crop
    vectors = result["vectors"] * np.array([across, down], np.float32)[:, None, None]
    return result | {"vectors": vectors[:, :, ::-1] if turned else vectors}


def batched(chosen: Sequence[Example]) -> Batch:
    return {
        name: torch.from_numpy(np.concatenate([each[name] for each in chosen]))
        for name in chosen[0]
    }


def train(data: Sequence[Example], held_out: Sequence[Example], steps: int) -> Parameters:
    torch.manual_seed(0)
    random, parameters = np.random.default_rng(0), new_parameters()
    optimiser = torch.optim.AdamW(parameters.values(), _LEARNING_RATE, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
    for step in range(1, steps + 1):
        batch = batched(
            [varied(data[at], random) for at in random.integers(len(data), size=_BATCH)]
        )
        # Frames at the ends of a shot, or with a radius of 1, have fewer neighbours.
        present = torch.rand(_BATCH, batch["roots"].shape[1]) < 0.9
        usual = batch["truth"].reshape(_BATCH, -1).mean(1) + 1e-3
        exposure = (0.3 + 0.7 * torch.rand(_BATCH)) / usual
        roots = blend(parameters, batch, present.repeat_interleave(2, 0)[..., None, None, None])
        error, flicker, harm = measures(
            roots, batch, exposure.repeat_interleave(2)[:, None, None, None]
        )
        loss = error.log() + _FLICKER * flicker.log() + _HARM * harm
        optimiser.zero_grad()
        loss.mean().backward()
        torch.nn.utils.clip_grad_norm_(parameters.values(), 1)
        optimiser.step()
        schedule.step()
        if step % (steps // 10) == 0:
            print(f"Step {step}: {report(parameters, held_out)}", flush=True)
    return parameters


def report(parameters: Parameters, held_out: Sequence[Example]) -> str:
    batch, one = batched(held_out), torch.tensor(1)
    with torch.no_grad():
        error, flicker, harm = measures(blend(parameters, batch, one), batch, one)
    gains = -10 * error.log10()
    return (
        f"{gains.mean():+.2f} dB, at worst {gains.min():+.2f}; "
        f"flicker {flicker.sqrt().mean():.3f}; harm {harm.mean():.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.training.train", description=__doc__)
    parser.add_argument("folder", type=Path, help="of the rendered shots")
    parser.add_argument("--steps", type=int, help="in place of each network's own number")
    parser.add_argument("--only", choices=NETWORKS)
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.folder.glob("*.npz") if path.stat().st_size)
    for name in [arguments.only] if arguments.only else NETWORKS:
        candidates, weights, steps = NETWORKS[name]
        data = list(examples.examples(paths, candidates))
        held_out = data[::_HELD_OUT]
        del data[::_HELD_OUT]
        parameters = train(data, held_out, arguments.steps or steps)
        weights.write_bytes(format_tza(exported(parameters)))


if __name__ == "__main__":
    main()
