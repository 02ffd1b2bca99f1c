"""What stored numbers mean: integers, transfer curves, straight alpha and packed normals."""

from typing import Any

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
from numpy.typing import DTypeLike, NDArray

from ..filter.arrays import Array


def holds_integers(spec: oiio.ImageSpec) -> bool:
    return spec.format.basetype not in (oiio.HALF, oiio.FLOAT, oiio.DOUBLE)


def is_srgb(spec: oiio.ImageSpec) -> bool:
    """Return whether the pixels are sRGB-encoded, as integers are unless marked as linear."""
    space = spec.get_string_attribute("oiio:ColorSpace").lower()
    linear = space.startswith("lin") or "linear" in space or spec.getattribute("oiio:Gamma") == 1
    return holds_integers(spec) and not linear


def has_straight_alpha(spec: oiio.ImageSpec) -> bool:
    return bool(spec.get_int_attribute("oiio:UnassociatedAlpha"))


def to_floats(stored: NDArray[Any]) -> Array:
    if stored.dtype.kind == "f":
        return stored
    return np.divide(stored, np.iinfo(stored.dtype).max, dtype=np.float32)


def to_stored(values: Array, dtype: DTypeLike) -> NDArray[Any]:
    """Convert floats to a file's number type, rounding and clipping so that none overflows."""
    kind: np.dtype[Any] = np.dtype(dtype)
    if kind.kind == "f":
        largest = min(np.finfo(kind).max, np.finfo(np.float32).max)
        return np.clip(values, -float(largest), float(largest)).astype(kind)
    scaled: Array = values.clip(0, 1).astype(np.float64) * np.iinfo(kind).max
    return scaled.round().astype(kind)


def srgb_to_linear(x: Array) -> Array:
    return np.where(x <= 0.04045, x / 12.92, ((np.maximum(x, 0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(y: Array) -> Array:
    return np.where(y <= 0.0031308, y * 12.92, 1.055 * np.maximum(y, 0) ** (1 / 2.4) - 0.055)


def premultiplied(straight: Array) -> Array:
    result = straight.astype(np.float32)
    result[..., :3] *= result[..., 3:]
    return result


def straightened(rgba: Array, hidden: Array | float = 0.0) -> Array:
    """Convert premultiplied alpha to straight. Fully transparent pixels get the colour `hidden`."""
    result, alpha = rgba.astype(np.float32), rgba[..., 3:]
    result[..., :3] = np.where(alpha > 0, rgba[..., :3] / np.where(alpha > 0, alpha, 1), hidden)
    return result


def signed_normal(stored: Array, *, unsigned_format: bool) -> Array:
    """Decode normals to -1 to 1. They may be stored so, or as 0 to 1 with or without a curve.

    No format records which, so the format's usual encoding is assumed unless only the other one
    gives vectors of unit length.
    """
    if stored.shape[2] < 3:
        return stored
    step = max(1, min(stored.shape[:2]) // 64)
    sample = np.nan_to_num(stored[::step, ::step, :3].astype(np.float32), posinf=0, neginf=0)
    sample = sample[sample.any(axis=2)]
    if not sample.size or sample.min() < 0:
        return stored
    usual, other = (_unpacked, _unpacked_srgb) if unsigned_format else (np.asarray, _unpacked)
    misfit = [np.abs(np.linalg.norm(each(sample), axis=1) - 1).mean() for each in (usual, other)]
    reading = other if misfit[1] < min(0.1, misfit[0] / 3) else usual
    return reading(stored[..., :3])


def _unpacked(stored: Array) -> Array:
    # Black stays zero: it marks the background, which has no normal.
    return np.where(stored.any(axis=-1, keepdims=True), stored.astype(np.float32) * 2 - 1, 0)


def _unpacked_srgb(stored: Array) -> Array:
    return _unpacked(srgb_to_linear(stored))
