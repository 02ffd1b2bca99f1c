"""The maths on either side of the network: exposure, encoding and decoding."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..protocol import Encoding, Image, Transfer

HDR_MAX = 65504.0
FLOAT_MAX = float(np.finfo(np.float32).max)
LUMINANCE = (0.212671, 0.715160, 0.072169)
EXPOSURE_BIN = 16
# Decoding divides by the scale, and would overflow with a smaller one.
_LEAST_SCALE = 1e-30

# The perceptually uniform curve: linear up to Y0, a power up to Y1, then a logarithm.
_A, _B, _C, _D = 1412.83765, 1.64593172, 0.431384981, -2.94139609e-3
_E, _F, _G = 0.192653254, 6.26026094e-3, 0.998620152
_Y0, _Y1, _X0, _X1 = 1.5794576e-6, 3.22087631e-2, 2.23151711e-3, 0.370974749
_PU_MAX = float(_E * np.log(HDR_MAX + _F) + _G)
_LOG_MAX = float(np.log(HDR_MAX + 1))


def bin_edges(size: int) -> list[int]:
    count = -(-size // EXPOSURE_BIN)
    return [index * size // count for index in range(count + 1)]


def exposure(color: Image) -> float:
    """Return the scale that brings the geometric mean of the lit bins' luminance to middle grey."""
    rows, columns = bin_edges(color.shape[0]), bin_edges(color.shape[1])
    luminance = (_clamp(color, 0, FLOAT_MAX) * np.array(LUMINANCE)).sum(axis=2)
    sums = np.add.reduceat(np.add.reduceat(luminance, rows[:-1], 0), columns[:-1], 1)
    return float(scale_from_bins(sums / np.outer(np.diff(rows), np.diff(columns))))


def scale_from_bins(means: Image) -> float:
    """Return the exposure scale for these mean luminances of bins.

    It neither branches on the values nor indexes by them, so that it never waits for a GPU.
    """
    lit = means > 1e-8
    count = lit.sum()
    stops = np.log2(np.where(lit, means, np.float32(1))).sum(dtype=np.float64)
    scale = np.maximum(0.18 / np.exp2(stops / np.maximum(count, 1)), _LEAST_SCALE)
    return cast(float, np.where(count > 0, scale, 1.0))


def encode(sources: Sequence[Image], encoding: Encoding) -> Image:
    main, *guides = (np.broadcast_to(image, (*image.shape[:2], 3)) for image in sources)
    main = _clamp(main * encoding.scale, -encoding.signed, FLOAT_MAX if encoding.hdr else 1)
    channels = [_forward(main * 0.5 + 0.5 if encoding.signed else main, encoding.transfer)]
    channels += [_clamp(albedo, 0, 1) for albedo in guides[:1]]
    channels += [_clamp(normal, -1, 1) * 0.5 + 0.5 for normal in guides[1:]]
    return np.concatenate(channels, axis=2)


def decode(output: Image, encoding: Encoding, channels: int) -> Image:
    picture = _inverse(_clamp(output, 0, FLOAT_MAX), encoding.transfer)
    if channels == 1:
        picture = picture.mean(axis=2, keepdims=True)
    if encoding.signed:
        picture = picture * 2 - 1
    if not encoding.hdr:
        picture = np.minimum(picture, 1)
    return picture / encoding.scale


def _clamp(image: Image, low: float, high: float) -> Image:
    return np.where(np.isnan(image), np.float32(0), image).clip(np.float32(low), np.float32(high))


def _forward(y: Image, transfer: Transfer) -> Image:
    match transfer:
        case Transfer.SRGB:
            return np.where(y <= 0.0031308, 12.92 * y, 1.055 * y ** (1 / 2.4) - 0.055)
        case Transfer.PU:
            curved = np.where(y <= _Y1, _B * y**_C + _D, _E * np.log(y + _F) + _G)
            return np.where(y <= _Y0, _A * y, curved) / _PU_MAX
        case Transfer.LOG:
            return np.log(y + 1) / _LOG_MAX
    return y


def _inverse(x: Image, transfer: Transfer) -> Image:
    match transfer:
        case Transfer.SRGB:
            return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
        case Transfer.PU:
            x = x * _PU_MAX
            curved = np.where(x <= _X1, ((x - _D) / _B) ** (1 / _C), np.exp((x - _G) / _E) - _F)
            return np.where(x <= _X0, x / _A, curved)
        case Transfer.LOG:
            return np.exp(x * _LOG_MAX) - 1
    return x
