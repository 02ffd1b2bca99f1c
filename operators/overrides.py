"""Changing Blender's settings for a while. A file saved meanwhile gets the artist's values."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_originals: dict[object, tuple[Any, dict[str, Any]]] = {}
_saving = ExitStack()


@contextmanager
def overridden(owner: Any, **values: Any) -> Iterator[None]:
    with preserved(owner, *values):
        _assign(owner, values)
        yield


@contextmanager
def preserved(owner: Any, *names: str) -> Iterator[None]:
    """Restore these properties afterwards, in the order given."""
    key, before = object(), {name: getattr(owner, name) for name in names}
    _originals[key] = owner, before
    try:
        yield
    finally:
        del _originals[key]
        _assign(owner, before)


def _assign(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        # An enum whose stored item is not on offer reads as "", which cannot be assigned.
        unset = value == "" and owner.bl_rna.properties[name].type == "ENUM"
        # Assigning a property's own value to it would still set off updates.
        if not unset and getattr(owner, name) != value:
            setattr(owner, name, value)


def _before_saving(*_: object) -> None:
    """Put the artist's values back for the save. Other add-ons may save from render handlers."""
    for owner, before in reversed(list(_originals.values())):
        _saving.enter_context(overridden(owner, **before))


def _after_saving(*_: object) -> None:
    _saving.close()


handlers = {"save_pre": _before_saving, "save_post": _after_saving, "save_post_fail": _after_saving}
