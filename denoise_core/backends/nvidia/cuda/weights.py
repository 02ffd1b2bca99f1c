"""Weights in the order in which the threads of convolve.cu load them."""

import numpy as np

from ....network.graph import align
from ....network.stages import Operand
from ..runtime.weights import WeightArray, fold_upsampling, pad_channels

CHUNK = 16
"""The number of channels that are stored together, and multiplied in one instruction."""

GROUP = 8
"""The number of output channels that one instruction computes."""


def pack_biases(bias: WeightArray, groups: int) -> WeightArray:
    return _in_thread_order(pad_channels(bias, align(len(bias), groups * GROUP)), groups)


def pack_weights(operand: Operand, groups: int) -> WeightArray:
    """Reorder an operand's weights for the kernel.

    The order is slice x case x chunk x tap column x tap row x group x lane (8 x 4) x register x
    half. An upsampled operand has four cases, for even and odd rows and columns.
    """
    outputs, inputs = operand.weight.shape[:2]
    weight = pad_channels(operand.weight, align(outputs, groups * GROUP), align(inputs, CHUNK))
    weight = _in_thread_order(weight, groups)
    cases = [weight]
    if operand.upsampled:
        # An even output is in the reach of its own small pixel and the one before; an odd one,
        # of its own and the one after.
        folded = fold_upsampling(weight)
        cases = [folded[..., 3 - odd_y :: -2, 3 - odd_x :: -2] for odd_y, odd_x in np.ndindex(2, 2)]
    taps, chunks = cases[0].shape[-1], weight.shape[1] // CHUNK
    split = np.stack(cases).reshape(len(cases), -1, groups, GROUP, chunks, 2, 4, 2, taps, taps)
    # Case, slice, group, output; chunk, register, thread of a quad, half; tap row, tap column.
    return np.einsum("psgocrthyx->spcxygotrh", split)


def _in_thread_order(weight: WeightArray, groups: int) -> WeightArray:
    """Reorder the outputs so that a thread's two from each of two groups are neighbours."""
    if groups == 1:
        return weight
    return weight.reshape(-1, 4, 2, 2, *weight.shape[1:]).swapaxes(1, 2).reshape(weight.shape)
