"""The layers regrouped as fast back ends run them: one fused step for each convolution."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .graph import Concatenate, Convolve, Network, Pool, Upsample


@dataclass(frozen=True, eq=False)
class Operand:
    """A stored tensor that a stage reads, with its share of the weights."""

    tensor: str
    weight: NDArray[np.float32]  # outputs x the tensor's channels x 3 x 3
    upsampled: bool


@dataclass(frozen=True, eq=False)
class Stage:
    """ReLU(bias + the sum of the operands' convolutions), pooled or not, stored as `output`."""

    name: str
    operands: tuple[Operand, ...]
    bias: NDArray[np.float32]
    level: int  # of the convolution, before any pooling
    pooled: bool
    output: str


@lru_cache(maxsize=8)  # Every plan and every memory estimate calls this.
def fuse(network: Network) -> tuple[Stage, ...]:
    """Fold each upsampling, concatenation and pooling into the convolution next to it."""
    makers = {layer.name: layer for layer in network.layers}
    pools = {layer.source: layer.name for layer in network.layers if isinstance(layer, Pool)}

    def operands(tensor: str, weight: NDArray[np.float32]) -> tuple[Operand, ...]:
        match makers.get(tensor):
            case Concatenate(source=source, skip=skip):
                split = network.shapes[source].channels
                return operands(source, weight[:, :split]) + operands(skip, weight[:, split:])
            case Upsample(source=source):
                return (Operand(source, weight, upsampled=True),)
        return (Operand(tensor, weight, upsampled=False),)

    return tuple(
        Stage(
            name=layer.name,
            operands=operands(layer.source, layer.weight),
            bias=layer.bias,
            level=network.shapes[layer.name].level,
            pooled=layer.name in pools,
            output=pools.get(layer.name, layer.name),
        )
        for layer in network.layers
        if isinstance(layer, Convolve)
    )
