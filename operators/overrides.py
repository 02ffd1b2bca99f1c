"""Changing Blender's settings for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def overridden(owner: Any, **values: Any) -> Iterator[None]:
    """Set properties in the order given, and put them back in that order too.

    That order lets a file format come before the colour depth that it limits. A property that has
    the value already is left alone, since assigning to it would set off updates.
    """
    before = {name: getattr(owner, name) for name in values}
    try:
        _assign(owner, values)
        yield
    finally:
        _assign(owner, before)


def _assign(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if getattr(owner, name) != value:
            setattr(owner, name, value)
