"""Changing Blender's settings for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def overridden(owner: Any, **values: Any) -> Iterator[None]:
    with preserved(owner, *values):
        _assign(owner, values)
        yield


@contextmanager
def preserved(owner: Any, *names: str) -> Iterator[None]:
    """Put properties back afterwards, in the order given."""
    before = {name: getattr(owner, name) for name in names}
    try:
        yield
    finally:
        _assign(owner, before)


def _assign(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        # A menu whose stored choice is not on offer reads as empty, and cannot be set so.
        unset = value == "" and owner.bl_rna.properties[name].type == "ENUM"
        # Assigning a property's own value to it would still set off updates.
        if not unset and getattr(owner, name) != value:
            setattr(owner, name, value)
