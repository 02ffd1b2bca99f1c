"""A data-block's F-curves and drivers, by the property that each sets."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from ..cycles.contents import curves_of

Target = tuple[int, str]
"""A struct's address, and the name of a property or, in brackets, that of a custom one."""

_LAST_STEP = re.compile(r'(.*?)\.?(\w+|\["(?:[^"\\]|\\.)*"\])')


def curves_by_target(block: Any) -> dict[Target, list[Any]]:
    """Muted ones, and those whose property is gone, set nothing."""
    found = defaultdict(list)
    for curve in curves_of(block):
        if not curve.mute and (steps := _LAST_STEP.fullmatch(curve.data_path)):
            with suppress(ValueError, AttributeError):
                owner = block.path_resolve(steps[1]) if steps[1] else block
                found[owner.as_pointer(), steps[2]].append(curve)
    return dict(found)


def without_animated(value: Any, curves: list[Any]) -> list[Any]:
    """What is left of a value when these curves have set their items of it."""
    indices = {curve.array_index for curve in curves}
    items = value if isinstance(value, list | tuple) else ()
    return [each for index, each in enumerate(items) if index not in indices]
