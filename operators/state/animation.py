"""A data-block's F-curves and drivers, by the property that each sets."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from ..cycles.contents import curves_of
from .ignored import is_derived

Target = tuple[int, str]
"""A struct's address, and the name of a property or, in brackets, that of a custom one."""

_LAST_STEP = re.compile(r'(.*?)\.?(\w+|\["(?:[^"\\]|\\.)*"\])')


def curves_by_target(block: Any) -> dict[Target, list[Any]]:
    """Group a data-block's curves by their property. Those whose property is gone are left out."""
    found = defaultdict(list)
    for curve in curves_of(block):
        if place := _place_of(block, curve.data_path):
            found[place[0].as_pointer(), place[1]].append(curve)
    return dict(found)


def driver_input(target: Any) -> Any:
    """Return the value that a driver reads, which the state may otherwise ignore.

    Return None if it changes with the frame, since then whatever sets it is in the state.
    """
    path = re.sub(r"\[\d+\]$", "", target.data_path)
    if not (target.id and (place := _place_of(target.id, path))) or is_derived(*place):
        return None
    owner, name = place
    if (owner.as_pointer(), name) in curves_by_target(owner.id_data):
        return None
    return getattr(owner, name, None)


def _place_of(block: Any, path: str) -> tuple[Any, str] | None:
    """Return the struct that has the property at a path and the property's name, or None."""
    if steps := _LAST_STEP.fullmatch(path):
        with suppress(ValueError):
            owner = block.path_resolve(steps[1]) if steps[1] else block
            return (owner, steps[2]) if hasattr(owner, "as_pointer") else None
    return None


def without_animated(value: Any, curves: list[Any]) -> list[Any]:
    """Return the items of a value that these curves do not animate."""
    indices = {curve.array_index for curve in curves}
    items = value if isinstance(value, list | tuple) else ()
    return [each for index, each in enumerate(items) if index not in indices]
