"""The blending network and the blend in PyTorch, as `Blend` and `blend.c` compute them."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from denoise_core.network.tza import Tensors
from denoise_core.temporal.blend import MOST_CONFIDENCE, MOST_REJECTION
from denoise_core.temporal.comparison import FEATURES

Parameters = dict[str, Tensor]

# Input and output channels of each layer. The layout is Open Image Denoise's, so every back end can
# run the network.
_LAYERS = {
    "enc_conv0": (FEATURES, 16),
    "enc_conv1": (16, 16),
    "enc_conv2": (16, 32),
    "dec_conv3a": (32, 32),
    "dec_conv3b": (32, 32),
    "dec_conv2a": (32 + 16, 16),
    "dec_conv2b": (16, 16),
    "dec_conv1a": (16 + FEATURES, 16),
    "dec_conv1b": (16, 16),
    "dec_conv0": (16, 3),
}
# The two coarsest levels would see beyond a training crop, so their weights are exported as zeros.
_EMPTY = {
    "enc_conv3": (32, 16),
    "enc_conv4": (16, 16),
    "enc_conv5a": (16, 16),
    "enc_conv5b": (16, 16),
    "dec_conv4a": (32, 16),
    "dec_conv4b": (16, 16),
}
_FIRST_OUTPUTS = (0.5, 0.3, 0.1)


def new_parameters() -> Parameters:
    parameters = {}
    for name, (inputs, outputs) in _LAYERS.items():
        weight = torch.randn(outputs, inputs, 3, 3) * (2 / 9 / inputs) ** 0.5
        parameters[f"{name}.weight"] = weight - weight.mean((1, 2, 3), keepdim=True)
        parameters[f"{name}.bias"] = torch.zeros(outputs)
    parameters["dec_conv0.weight"] *= 0.05
    parameters["dec_conv0.bias"] = torch.tensor(_FIRST_OUTPUTS)
    return {name: each.requires_grad_() for name, each in parameters.items()}


def exported(parameters: Parameters) -> Tensors:
    tensors = {name: each.detach() for name, each in parameters.items()}
    for name, (inputs, outputs) in _EMPTY.items():
        tensors[f"{name}.weight"] = torch.zeros(outputs, inputs, 3, 3)
        tensors[f"{name}.bias"] = torch.zeros(outputs)
    from_below = (0, 0, 0, 0, _EMPTY["dec_conv4b"][1], 0)
    tensors["dec_conv3a.weight"] = functional.pad(tensors["dec_conv3a.weight"], from_below)
    return {name: each.numpy() for name, each in tensors.items()}


def run_network(parameters: Parameters, features: Tensor, leak: float) -> Tensor:
    """Run the U-Net with leaky ReLUs of slope `leak`.

    The leak lets inactive units learn. The back ends use plain ReLU.
    """

    def layers(x: Tensor, names: str) -> Tensor:
        for name in names.split():
            x = functional.conv2d(
                x, parameters[f"{name}.weight"], parameters[f"{name}.bias"], padding=1
            )
            x = x if name == "dec_conv0" else functional.leaky_relu(x, leak)
        return x

    def joined(coarse: Tensor, skip: Tensor) -> Tensor:
        return torch.cat([functional.interpolate(coarse, scale_factor=2), skip], 1)

    # The last three features go in the normal's input, which back ends map from -1..1 to 0..1.
    full = torch.cat([features[:, :6], features[:, 6:] / 2 + 0.5], 1)
    full = full.contiguous(memory_format=torch.channels_last)
    half = functional.max_pool2d(layers(full, "enc_conv0 enc_conv1"), 2)
    x = layers(functional.max_pool2d(layers(half, "enc_conv2"), 2), "dec_conv3a dec_conv3b")
    x = layers(joined(x, half), "dec_conv2a dec_conv2b")
    return _clamped(layers(joined(x, full), "dec_conv1a dec_conv1b dec_conv0"))


def _clamped(x: Tensor) -> Tensor:
    """Clamp to 0..1, but keep a small gradient outside, so that values can return to the range."""
    fixed = x.detach()
    slope = torch.where((fixed < 0) | (fixed > 1), 0.05 * (fixed.abs() < 2), 1)
    return fixed.clamp(0, 1) + slope * (x - fixed)


def blend(
    parameters: Parameters, batch: Mapping[str, Tensor], most_weight: Tensor, leak: float = 0
) -> Tensor:
    """Blend each frame with its candidates, working on the square root of the colour.

    Images are frames x pictures x channels x height x width.
    """
    own, sqrt_color = batch["own"], batch["sqrt_color"]
    side = own.shape[-1]

    def enlarged(images: Tensor) -> Tensor:
        """Upsample bilinearly with two matrix products, which is much faster on a CPU."""
        along = functional.interpolate(torch.eye(images.shape[-1])[None], side, mode="linear")[0]
        return along.T @ (images @ along)

    outputs = run_network(parameters, batch["features"].flatten(0, 1), leak).unflatten(
        0, sqrt_color.shape[:2]
    )
    confidence, rejection, relighting = outputs.contiguous().split(1, 2)
    values = sqrt_color * (1 + enlarged(relighting) * enlarged(batch["relighting"]))
    difference = (values - own).square().sum(2, keepdim=True) / enlarged(batch["noise"])
    mismatch = 1 + enlarged(MOST_REJECTION * rejection**2) * difference
    trust = _clamped(enlarged(MOST_CONFIDENCE * confidence**2) / mismatch)
    weights = most_weight * batch["seen"] * trust
    return (own[:, 0] + (weights * values).sum(1)) / (1 + weights.sum(1))
