"""Train the two blending networks on rendered shots, and write their weights into the package."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from denoise_core.filter.runner import Runner
from denoise_core.network.tza import format_tza
from denoise_core.options import Options
from denoise_core.temporal.blend import DETAIL, NEIGHBOUR, BlendNetwork

from . import SIDE, examples
from .examples import Example
from .model import Parameters, blend, exported, new_parameters


class Training(NamedTuple):
    candidates: examples.Candidates
    network: BlendNetwork
    steps: int
    flicker: float
    """The weight of flicker in the loss, relative to the error."""
    harm: float
    """The weight in the loss of patches that blending makes worse."""
    grain: float = 1
    """How much of the reference's noise the target keeps: 1 is half, and 2 is all of it."""


# The detail network trains on the neighbour network's output. It restores detail that the denoised
# reference lacks, so it uses the raw reference, and gives little weight to flicker, which is
# measured against the denoised one.
NETWORKS = {
    "neighbour": Training(examples.neighbours, NEIGHBOUR, 6000, flicker=0.8, harm=8),
    "detail": Training(examples.detail, DETAIL, 2000, flicker=0.1, harm=1.5, grain=2),
}
_HELD_OUT = 10
"""One shot in this many is held out for validation."""
_BATCH, _CROP, _PATCH = 4, 64, 16
_LEARNING_RATE = 1e-3
# The leaky ReLU's initial slope, and the fraction of the steps over which it falls to zero.
_LEAK, _LEAKING = 0.2, 0.7
# The weight, within the error, of the mean light of 4 x 4 blocks.
_LIGHT = 0.5
# A floor under the relative squared flicker in the loss. Going below it gains little.
_LEAST_FLICKER = 0.003

Batch = Mapping[str, Tensor]


def toned(sqrt_color: Tensor) -> Tensor:
    """Tone map much as the benchmarks do, but without levelling off, so that highlights count."""
    return sqrt_color * torch.rsqrt(1 + sqrt_color**2) + 0.05 * torch.log1p(sqrt_color)


def measures(
    sqrt_color: Tensor, batch: Batch, exposure: Tensor, grain: float = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each example's squared error, squared flicker and harm, relative to no blending."""
    truth, smooth, alone = (
        toned(batch[name][:, 0] * exposure) for name in ("truth", "smooth", "alone")
    )
    ours, truth = toned(sqrt_color * exposure), smooth + grain * (truth - smooth)
    side = sqrt_color.shape[-1]
    grid = torch.stack(torch.meshgrid(*[torch.arange(side)] * 2, indexing="xy"), -1)
    places = (grid + batch["vectors"][1::2, 0].permute(0, 2, 3, 1)) / (side - 1) * 2 - 1
    seen = (places.abs() <= 1).all(-1)[:, None]

    def flicker(errors: Tensor) -> Tensor:
        before = functional.grid_sample(errors[::2], places, align_corners=True)
        return ((errors[1::2] - before) * seen).square().mean((1, 2, 3)) + 1e-7

    def light(sqrt_color: Tensor) -> Tensor:
        """Average 4 x 4 blocks before tone mapping, which would hide a spark's lost light."""
        return toned((functional.avg_pool2d(sqrt_color**2, 4) + 1e-8).sqrt() * exposure)

    def patches(image: Tensor, its_sqrt_color: Tensor) -> Tensor:
        errors = functional.avg_pool2d((image - truth).square(), 4)
        errors = errors + _LIGHT * (light(its_sqrt_color) - true_light).square()
        return functional.avg_pool2d(errors.mean(1), _PATCH // 4).reshape(len(places), -1) + 1e-7

    true_light = light(batch["truth"][:, 0])
    now, before = patches(ours, sqrt_color), patches(alone, batch["alone"][:, 0])
    harm = torch.log1p((now - before).relu() / (before + before.mean(1, keepdim=True) / 10))
    left = flicker(ours - smooth) / flicker(alone - smooth)
    return now.mean(1) / before.mean(1), left, harm.mean(1)


def varied(example: Example, random: np.random.Generator) -> Example:
    """Return a random crop of an example, randomly flipped and transposed."""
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


def train(data: Sequence[Example], held_out: Sequence[Example], how: Training) -> Parameters:
    torch.manual_seed(0)
    most_weight, steps = how.network.most_weight, how.steps
    random, parameters = np.random.default_rng(0), new_parameters()
    optimiser = torch.optim.AdamW(parameters.values(), _LEARNING_RATE, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
    for step in range(1, steps + 1):
        batch = batched(
            [varied(data[at], random) for at in random.integers(len(data), size=_BATCH)]
        )
        # Frames at the ends of a shot, or with a radius of 1, have fewer neighbours.
        limits = most_weight * (torch.rand(_BATCH, batch["sqrt_color"].shape[1]) < 0.97)
        usual = batch["truth"].reshape(_BATCH, -1).mean(1) + 1e-3
        exposure = (0.3 + 0.7 * torch.rand(_BATCH)) / usual
        leak = _LEAK * max(1 - step / steps / _LEAKING, 0)
        sqrt_color = blend(
            parameters, batch, limits.repeat_interleave(2, 0)[..., None, None, None], leak
        )
        error, flicker, harm = measures(
            sqrt_color, batch, exposure.repeat_interleave(2)[:, None, None, None], how.grain
        )
        loss = error.log() + how.flicker * (flicker + _LEAST_FLICKER).log() + how.harm * harm
        optimiser.zero_grad()
        loss.mean().backward()
        torch.nn.utils.clip_grad_norm_(parameters.values(), 1)
        optimiser.step()
        schedule.step()
        if step % (steps // 10) == 0:
            print(f"Step {step}: {report(parameters, held_out, most_weight)}", flush=True)
    return parameters


def report(parameters: Parameters, held_out: Sequence[Example], most_weight: int) -> str:
    batch = batched(held_out)
    with torch.no_grad():
        sqrt_color = blend(parameters, batch, torch.tensor(most_weight))
        error, flicker, harm = measures(sqrt_color, batch, torch.tensor(1))
    gains = -10 * error.log10()
    return (
        f"{gains.mean():+.2f} dB, at worst {gains.min():+.2f}; "
        f"flicker {flicker.sqrt().mean():.3f}; harm {harm.mean():.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.training.temporal.train", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of rendered shots")
    parser.add_argument("--steps", type=int, help="in place of each network's own number")
    parser.add_argument("--only", choices=NETWORKS)
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.folder.glob("*.npz") if path.stat().st_size)
    runner = Runner(Options.of(threads=1))
    shots = list(examples.prepared_shots(runner, paths))
    for name in [arguments.only] if arguments.only else NETWORKS:
        how = NETWORKS[name]._replace(steps=arguments.steps or NETWORKS[name].steps)
        data = [examples.example(runner, shot, how.candidates) for shot in shots]
        held_out = data[::_HELD_OUT]
        del data[::_HELD_OUT]
        parameters = train(data, held_out, how)
        how.network.weights.write_bytes(format_tza(exported(parameters)))


if __name__ == "__main__":
    main()
