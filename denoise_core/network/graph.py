"""A network is a list of layers. Each makes the tensor of its own name from earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

INPUT = "input"
"""The name of the tensor that a network starts from."""

ALIGNMENT = 16
"""The input is padded to a multiple of this many pixels, so that four poolings divide it evenly."""


def align(size: int, multiple: int = ALIGNMENT) -> int:
    return -(-size // multiple) * multiple


@dataclass(frozen=True, eq=False)
class Convolve:
    """A zero-padded 3x3 cross-correlation, then the bias, then ReLU."""

    name: str
    source: str
    weight: NDArray[np.float32]  # outputs x inputs x 3 x 3
    bias: NDArray[np.float32]


@dataclass(frozen=True)
class Pool:
    """The maximum of each 2x2 block."""

    name: str
    source: str


@dataclass(frozen=True)
class Upsample:
    """Each pixel repeated as a 2x2 block."""

    name: str
    source: str


@dataclass(frozen=True)
class Concatenate:
    """The channels of `source`, then those of `skip`."""

    name: str
    source: str
    skip: str


Layer = Convolve | Pool | Upsample | Concatenate


@dataclass(frozen=True)
class Shape:
    """A tensor's channels, and how many times the image's sides were halved for it."""

    channels: int
    level: int


@dataclass(frozen=True, eq=False)
class Network:
    """Layers in running order; the last makes the output. Compared and hashed by identity."""

    name: str
    inputs: int
    layers: tuple[Layer, ...]

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        shapes = {INPUT: Shape(self.inputs, 0)}
        for layer in self.layers:
            channels, level = shapes[layer.source].channels, shapes[layer.source].level
            match layer:
                case Convolve():
                    channels = len(layer.bias)
                case Pool():
                    level += 1
                case Upsample():
                    level -= 1
                case Concatenate():
                    channels += shapes[layer.skip].channels
            shapes[layer.name] = Shape(channels, level)
        return shapes

    def multiply_adds(self, layer: Layer) -> float:
        """Return a layer's multiply-adds for each pixel of the image, with direct convolution."""
        if not isinstance(layer, Convolve):
            return 0
        return layer.weight.size / (1 << 2 * self.shapes[layer.name].level)

    @cached_property
    def cost(self) -> float:
        return sum(map(self.multiply_adds, self.layers))

    @cached_property
    def overlap(self) -> int:
        """The aligned margin in pixels that a tile needs on each side to match the whole image."""
        # How far the zero padding at a tile's edge reaches inwards, in each tensor's own pixels.
        spoiled = {INPUT: 0}
        for layer in self.layers:
            pixels = spoiled[layer.source]
            match layer:
                case Convolve():
                    pixels += 1
                case Pool():
                    pixels = -(-pixels // 2)
                case Upsample():
                    pixels *= 2
                case Concatenate():
                    pixels = max(pixels, spoiled[layer.skip])
            spoiled[layer.name] = pixels
        return align(pixels)
