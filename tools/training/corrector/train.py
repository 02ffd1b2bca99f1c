"""Train the corrector on rendered crops, and write its weights into the package."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from denoise_core.correct.corrector import CANDIDATES, INPUTS, WEIGHTS
from denoise_core.filter.runner import Runner
from denoise_core.options import Options

from . import OUT_OF_FOCUS, SIDE
from .examples import Example, examples_of

_HIDDEN, _STEPS, _BATCH, _PATCH = 32, 3000, 48, 16
_LEARNING_RATE, _WEIGHT_DECAY = 4e-3, 0.05
# Indices in `corrector.c`: the candidate for the whole-pixel result, and the emitter feature.
_TO_PIXELS, _EMITTER = 2, 14
# The exponent that raises an example's weight when subpixels do worse than whole pixels.
_HARM = 2
# The weight of the loss on emitters' light. Without it, the tone curve would reward dimming stars.
_LIGHT = 1
# A reference's tone-mapped distance from the anchor is clamped to this, to limit fireflies.
_FIREFLY = 1
# Bokeh examples are repeated this many times, since few other crops have any.
_BOKEH = 4
# One batch of crops in this many is held out for validation.
_HELD_OUT = 7


def toned(image: Tensor) -> Tensor:
    """Apply the benchmarks' tone curve, offset from black, where its slope is infinite."""
    lifted = image.clamp(min=0) + 2e-3
    return (lifted / (1 + lifted)) ** (1 / 2.2) + image.clamp(max=0) / 2


def targets(example: Example) -> Tensor:
    """Tone map the references along the curve's tangent at the anchor.

    The curve itself would bias noisy pixels towards black.
    """
    anchor = example.anchor.clamp(min=0)
    slope = (toned(1.01 * anchor + 1e-5) - toned(anchor)) / (0.01 * anchor + 1e-5)
    return toned(anchor) + (slope * (example.references - anchor)).clamp(-_FIREFLY, _FIREFLY)


def squared_error(example: Example, image: Tensor) -> float:
    """Estimate an image's tone-mapped mean squared error from the two references.

    Their noise cancels in the product. A small share of it is added back as a lower bound.
    """
    one, other = (toned(image) - targets(example))[:, 2:-2, 2:-2]
    return float((one * other).mean().clamp(min=0) + 0.015 * (one - other).square().mean() + 2e-6)


def change(network: nn.Module, inputs: Tensor, focus: Tensor, candidates: Tensor) -> Tensor:
    shared = focus[..., None, None, :].expand(*inputs.shape[:-1], -1)
    return (network(torch.cat([inputs, shared], -1))[..., None] * candidates).sum(-2)


def train(data: Sequence[Example]) -> nn.Sequential:
    torch.manual_seed(0)
    hidden = nn.Linear(INPUTS + 2, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()
    network, random = (
        nn.Sequential(*hidden, nn.Linear(_HIDDEN, CANDIDATES)),
        np.random.default_rng(0),
    )
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, _STEPS, pct_start=0.1)
    weights = torch.tensor([_weight(each) for each in data])
    truths = [(each.uncorrected, targets(each).mean(0), *_true_light(each)) for each in data]
    for _ in range(_STEPS):
        chosen = random.integers(len(data), size=_BATCH)
        corners = random.integers(1, SIDE - _PATCH, size=(_BATCH, 2))
        patches = [np.s_[y : y + _PATCH, x : x + _PATCH] for y, x in corners]
        batch = list(zip(chosen, patches, strict=True))
        before, target, true_light, emitters = (
            torch.stack([truths[at][kind][patch] for at, patch in batch]) for kind in range(4)
        )
        inputs = torch.cat([data[at].inputs[:, *patch] for at, patch in batch])
        candidates = torch.cat([data[at].candidates[:, *patch] for at, patch in batch])
        owners = torch.tensor([n for n, at in enumerate(chosen) for _ in data[at].inputs])
        focus = torch.stack([data[at].focus for at in chosen])
        after = before.index_add(0, owners, change(network, inputs, focus[owners], candidates))
        error = weights[chosen] * (toned(after) - target).square().mean((1, 2, 3))
        light = weights[chosen] * _light_error(after, true_light, emitters)
        optimiser.zero_grad()
        (error + _LIGHT * light.log1p()).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()
        schedule.step()
    return network


def _weight(example: Example) -> float:
    """Return an example's loss weight: 1 / its error, and more if whole pixels would do better."""
    in_pixels = example.uncorrected + example.candidates[..., _TO_PIXELS, :].sum(0)
    ours, theirs = (squared_error(example, each) for each in (example.uncorrected, in_pixels))
    return float(np.clip(ours / theirs, 1, 1.5) ** _HARM / ours)


def _true_light(example: Example) -> tuple[Tensor, Tensor]:
    """Return the light that emitters should keep, and a mask of the emitters.

    In focus, the target is the noisy render. Out of focus it is the references, since the noisy
    render would make bokeh lumpy.
    """
    light = example.noisy.lerp(example.references.mean(0), example.focus[1])
    return light, (example.inputs[0, ..., _EMITTER, None] > 0.5).float()


def _light_error(after: Tensor, noisy: Tensor, emitters: Tensor) -> Tensor:
    """Return the squared error of the mean light in 8 x 8 blocks that contain an emitter."""

    def pooled(images: Tensor) -> Tensor:
        return functional.avg_pool2d(images.permute(0, 3, 1, 2), 8, 4)

    light = pooled(noisy).clamp(min=0) + 0.02
    share = pooled(noisy * emitters).clamp(min=0) / light
    return (share * light**-0.55 / 2.2 * pooled(after - noisy)).square().mean((1, 2, 3))


def report(network: nn.Module, held_out: Sequence[Example]) -> str:
    def gain(each: Example) -> float:
        changes = change(network, each.inputs, each.focus, each.candidates)
        after = each.uncorrected + changes.sum(0).detach()
        return 10 * np.log10(squared_error(each, each.uncorrected) / squared_error(each, after))

    gains = np.array([gain(each) for each in held_out])
    return f"{gains.mean():+.2f} dB on {len(gains)} held-out examples, at worst {gains.min():+.2f}"


def export(network: nn.Sequential, path: Path = WEIGHTS) -> None:
    """Save the layers as the kernel reads them: a row for each input, then a row of biases."""
    linear = (each for each in network if isinstance(each, nn.Linear))
    layers = [torch.cat([each.weight.T, each.bias[None]]).detach() for each in linear]
    np.savez(path, *(each.contiguous().numpy() for each in layers))


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.training.corrector.train")
    parser.description = __doc__
    parser.add_argument("folder", type=Path, help="the folder of rendered crops")
    runner = Runner(Options.of(threads=1))
    data: list[Example] = []
    held_out: list[Example] = []
    bokeh: list[Example] = []
    for path in sorted(parser.parse_args().folder.glob("*/*.npz")):
        batch = int(path.parent.name)
        kept = bokeh if batch >= OUT_OF_FOCUS else data
        (held_out if batch % _HELD_OUT == 5 else kept).extend(examples_of(runner, path))
    network = train(data + _BOKEH * bokeh)
    print(report(network, held_out))
    export(network)


if __name__ == "__main__":
    main()
