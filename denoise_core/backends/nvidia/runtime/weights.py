"""Reshaping weights, which are outputs x inputs x rows x columns, for the GPU."""

import numpy as np
from numpy.typing import NDArray

WeightArray = NDArray[np.float32]

# Which of three taps over an upsampled row fall on one small pixel, for four outputs in a row.
_TAPS_ON_A_PIXEL = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)


def fold_upsampling(weight: WeightArray) -> WeightArray:
    """Fold an upsampling into the 3x3 convolution that follows it, giving 4x4 weights.

    They are what a pixel of the small tensor adds to the 4x4 outputs around its own 2x2. Each
    output then needs four multiplications in place of nine, and nothing is upsampled.
    """
    return _TAPS_ON_A_PIXEL @ weight @ _TAPS_ON_A_PIXEL.T


def pad_channels(weight: WeightArray, *channels: int) -> WeightArray:
    """Pad weights or biases with zeros, so that their first axes have these lengths."""
    padded = np.zeros((*channels, *weight.shape[len(channels) :]), np.float32)
    padded[tuple(map(slice, weight.shape))] = weight
    return padded
