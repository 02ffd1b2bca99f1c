"""The specification: every layer in plain NumPy. The other back ends are tested against it."""

from collections.abc import Sequence

import numpy as np

from ...monitor import Progress
from ...network.graph import INPUT, Concatenate, Convolve, Layer, Network, Pool, Upsample, align
from ...options import Options
from ..host import HostMemory
from ..protocol import Backend, Encoding, Image
from . import pixels


def evaluate(layer: Layer, tensors: dict[str, Image]) -> Image:
    source = tensors[layer.source]
    height, width, channels = source.shape
    result: Image
    match layer:
        case Convolve():
            padded = np.pad(source, ((1, 1), (1, 1), (0, 0)))
            result = np.tile(layer.bias, (height, width, 1))
            for y, x in np.ndindex(3, 3):
                result += padded[y : y + height, x : x + width] @ layer.weight[..., y, x].T.copy()
            np.maximum(result, 0, out=result)
        case Pool():
            result = source.reshape(height // 2, 2, width // 2, 2, channels).max(axis=(1, 3))
        case Upsample():
            result = source.repeat(2, axis=0).repeat(2, axis=1)
        case Concatenate():
            result = np.concatenate([source, tensors[layer.skip]], axis=2)
    return result


class Reference(HostMemory):
    name = "reference"
    hardware = "NumPy"

    def exposure(self, color: Image) -> float:
        return pixels.exposure(color)

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        sizes = [shape.channels / 4**shape.level for shape in network.shapes.values()]
        # Every tensor is kept, and a convolution makes two temporaries.
        return int(4 * align(height) * align(width) * (sum(sizes) + 2 * max(sizes)))

    def memory_available(self) -> int:
        return 2_000_000_000

    @np.errstate(over="ignore", invalid="ignore")
    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        origin: tuple[int, int],
        progress: Progress,
    ) -> None:
        height, width, _ = sources[0].shape
        padding = ((0, align(height) - height), (0, align(width) - width), (0, 0))
        tensors = {INPUT: np.pad(pixels.encode(sources, encoding), padding)}
        for done, layer in enumerate(network.layers, 1):
            tensors[layer.name] = output = evaluate(layer, tensors)
            progress(done / len(network.layers))
        (top, left), (rows, columns, channels) = origin, target.shape
        window = output[top : top + rows, left : left + columns]
        target[...] = pixels.decode(window, encoding, channels)

    def release(self) -> None:
        """Do nothing, since this back end holds no memory between runs."""


def create(options: Options) -> Backend:
    return Reference()
