"""Turns rendered crops into training examples, using the same code that denoises users' frames."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.quality.traces import ROLES, as_buffers
from denoise_core.correct.corrector import CANDIDATES, INPUTS, Candidates, focus_inputs
from denoise_core.filter.arrays import Array
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.pipeline import denoise_still

# Earlier batches drop the Diffuse Direct pass, to cover frames that lack it.
_FIRST_WITH_DIRECT_LIGHT = 46
_OTHER_SETTINGS: tuple[dict[str, Any], ...] = (
    {"quality": "fast"},
    {"quality": "balanced"},
    {"prefilter": "fast"},
    {"prefilter": "none"},
    {"guides": 0},
    {"guides": 1},
)
_OTHER_SHARE = 0.12
# The share of examples whose defocus is hidden, as it is in other renderers' files.
_UNKNOWN_FOCUS = 0.2


class Example(NamedTuple):
    """One training example. Its images are rows x columns x channels, and exposed for viewing."""

    uncorrected: Tensor
    noisy: Tensor
    inputs: Tensor
    """The network's inputs: one image for direct light and one for the rest, or one for all."""
    candidates: Tensor
    """The corrections to weigh, split like `inputs`, with a candidate axis before the channels."""
    focus: Tensor
    """The two defocus inputs, which all pixels share."""
    references: Tensor
    """Two reference renders with independent noise."""
    anchor: Tensor
    """The denoised render with the most samples. It shares no noise with the references."""


def examples_of(runner: Runner, path: Path) -> Iterator[Example]:
    crop, batch = dict(np.load(path)), int(path.parent.name)
    random, references = np.random.default_rng([batch, int(path.stem)]), crop.pop("references")
    anchor = exposure = None
    for samples in sorted({int(key.split("/")[0]) for key in crop}, reverse=True):
        trace = {k.split("/")[1]: each for k, each in crop.items() if k.startswith(f"{samples}/")}
        if batch < _FIRST_WITH_DIRECT_LIGHT:
            trace.pop("DiffDir", None)
        is_usual = anchor is None or random.random() > _OTHER_SHARE
        settings = {} if is_usual else _OTHER_SETTINGS[random.integers(len(_OTHER_SETTINGS))]
        buffers = as_buffers(trace)
        if random.random() < _UNKNOWN_FOCUS:
            buffers = replace(buffers, defocus=None)
        uncorrected, seen = recorded_candidates(runner, buffers, settings)
        if anchor is None or exposure is None:
            anchor = uncorrected
            exposure = float(np.clip(0.25 / np.exp(np.log(anchor.mean(2) + 1e-3).mean()), 0.5, 4))
        if seen:
            yield example(uncorrected, seen, references, anchor, exposure)


def recorded_candidates(
    runner: Runner, buffers: RenderBuffers, settings: Mapping[str, Any]
) -> tuple[Array, list[Candidates]]:
    """Return the colour denoised without the corrector, and what the corrector would be given."""
    seen, settings = [], dict(settings)

    def record(candidates: Candidates) -> Array:
        seen.append(replace(candidates, fine=candidates.fine.copy()))
        return candidates.fine[..., :3].copy()

    left_out: dict[str, Any] = dict.fromkeys(("albedo", "normal")[settings.pop("guides", 2) :])
    buffers = replace(buffers, roles=replace(buffers.roles, **left_out))
    options = Options.of(alpha="keep", negative="clip", **settings)
    with mock.patch.object(Candidates, "corrected", record):
        return denoise_still(runner, options, buffers).passes[ROLES.color][..., :3], seen


def example(
    uncorrected: Array,
    seen: list[Candidates],
    references: Array,
    anchor: Array,
    exposure: float,
) -> Example:
    def exposed(image: Any) -> Tensor:
        return exposure * torch.tensor(np.array(image), dtype=torch.float32)

    return Example(
        exposed(uncorrected),
        exposed(uncorrected + sum(each.residual[..., :3] for each in seen)),
        torch.stack([_inputs(each) for each in seen]),
        exposed([_candidates(each) for each in seen]),
        torch.from_numpy(focus_inputs(seen[0].defocus)),
        exposed(references),
        exposed(anchor),
    )


def _inputs(candidates: Candidates) -> Tensor:
    *sharp, a, b, c, d = map(torch.from_numpy, candidates.features)
    context = torch.cat([a, b, c, d], 2).permute(2, 0, 1)[None]
    context = functional.interpolate(context, scale_factor=4, mode="bilinear")[0].permute(1, 2, 0)
    return torch.cat([*sharp, context], 2)


def _candidates(candidates: Candidates) -> Array:
    """Extract each candidate from the kernel, with a network that gives it 1 and the others 0."""

    def shown(weights: Array) -> Array:
        layers = [np.zeros((n + 1, CANDIDATES), np.float32) for n in (INPUTS, *[CANDIDATES] * 2)]
        layers[-1][-1] = weights
        return (candidates.weighed(layers)[..., :3] - candidates.fine[..., :3])[:, :, None]

    return np.concatenate([shown(each) for each in np.eye(CANDIDATES)], axis=2)
