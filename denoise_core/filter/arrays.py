"""Checks on the arrays that a caller hands in."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ..backends.device_arrays import as_ndarray
from ..errors import QuellError

Array = NDArray[Any]
"""A picture as height x width x channels, in floats of any precision and with any strides."""

MAX_SIDE = 65_536


def any_array(name: str, value: Any) -> Array:
    """Return the value as an array of numbers of any shape, or raise an error that names it."""
    try:
        array = as_ndarray(value)
    except (TypeError, ValueError) as error:
        raise QuellError(f"The {name} is not an array of pixels: {error}") from None
    if array.dtype.kind in "OSU":
        raise QuellError(f"The {name} is a {type(value).__name__}, not an array of pixels.")
    return array


def as_array(name: str, value: Any, channels: tuple[int, ...]) -> Array:
    """Check that the value is a usable picture, and return it with three axes, without a copy."""
    array = any_array(name, value)
    if array.dtype.kind != "f":
        raise QuellError(
            f"The {name} holds {array.dtype} values. Give floats, with 1 standing for white."
        )
    shaped = array[..., None] if array.ndim == 2 else array
    if shaped.ndim != 3 or shaped.shape[2] not in channels:
        raise QuellError(
            f"The {name} has the shape {array.shape}. "
            f"Give height x width x {' or '.join(map(str, channels))} channels."
        )
    if shaped.size == 0:
        raise QuellError(f"The {name} is empty ({size_of(shaped)}): there is nothing to denoise.")
    if max(shaped.shape) > MAX_SIDE:
        raise QuellError(f"The {name} has {size_of(shaped)}, and the limit is {MAX_SIDE} a side.")
    return shaped


def check_same_size(arrays: Mapping[str, Array | None]) -> None:
    sizes = {name: size_of(array) for name, array in arrays.items() if array is not None}
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"the {name} has {size}" for name, size in sizes.items())
        raise QuellError(f"The passes differ in size: {listed}. Give passes of the same render.")


def size_of(array: Array) -> str:
    return f"{array.shape[1]} x {array.shape[0]} pixels"
