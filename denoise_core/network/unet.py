"""Open Image Denoise's U-Net, assembled from the tensors of a weight file."""

from pathlib import Path

from ..errors import QuellError
from .graph import INPUT, Concatenate, Convolve, Layer, Network, Pool, Upsample
from .tza import Tensors, read_tza

# The convolutions at each resolution, on the way down and back up. The small networks have the same
# layers as the base ones.
_BASE = (
    ["enc_conv0 enc_conv1", "enc_conv2", "enc_conv3", "enc_conv4", "enc_conv5a enc_conv5b"],
    [*(f"dec_conv{n}a dec_conv{n}b" for n in "432"), "dec_conv1a dec_conv1b dec_conv0"],
)
_LARGE = (
    [f"enc_conv{n}a enc_conv{n}b" for n in "12345"],
    [*(f"dec_conv{n}a dec_conv{n}b" for n in "432"), "dec_conv1a dec_conv1b dec_conv1c"],
)


def load_unet(path: Path) -> Network:
    try:
        return build_unet(path.stem, read_tza(path))
    except QuellError as error:
        raise QuellError(
            f"Cannot use the weights {path}: {error}. Give a whole Open Image Denoise .tza file."
        ) from None


def build_unet(name: str, tensors: Tensors) -> Network:
    encoder, decoder = _LARGE if "enc_conv1b.weight" in tensors else _BASE
    layers: list[Layer] = []

    def convolve(source: str, names: str) -> str:
        for layer in names.split():
            if f"{layer}.weight" not in tensors or f"{layer}.bias" not in tensors:
                raise QuellError(f"it lacks the layer {layer}")
            weight, bias = tensors[f"{layer}.weight"], tensors[f"{layer}.bias"]
            if weight.shape[2:] != (3, 3) or bias.shape != weight.shape[:1]:
                raise QuellError(f"its layer {layer} is not a 3x3 convolution with a bias")
            layers.append(Convolve(layer, source, weight, bias))
            source = layer
        return source

    skips = [INPUT]
    for level, names in enumerate(encoder[:-1], 1):
        layers.append(Pool(f"pool{level}", convolve(skips[-1], names)))
        skips.append(f"pool{level}")
    latest = convolve(skips.pop(), encoder[-1])
    for names in decoder:
        level = len(skips)
        layers.append(Upsample(f"upsample{level}", latest))
        layers.append(Concatenate(f"concat{level}", f"upsample{level}", skips.pop()))
        latest = convolve(f"concat{level}", names)

    convolutions = [layer for layer in layers if isinstance(layer, Convolve)]
    network = Network(name, convolutions[0].weight.shape[1], tuple(layers))
    for layer in convolutions:
        if layer.weight.shape[1] != network.shapes[layer.source].channels:
            raise QuellError(f"its layer {layer.name} does not fit the layer before")
    if network.inputs not in (3, 6, 9) or network.shapes[latest].channels != 3:
        raise QuellError("it does not take 3, 6 or 9 channels and give 3")
    return network


def tensors_of(network: Network) -> Tensors:
    """Return a network's weights and biases by name. This is the inverse of `build_unet`."""
    return {
        f"{layer.name}.{part}": getattr(layer, part)
        for layer in network.layers
        if isinstance(layer, Convolve)
        for part in ("weight", "bias")
    }


def is_large(network: Network) -> bool:
    return "enc_conv1b" in network.shapes
