"""Quell's entries in `bpy.app.handlers`, which come back when a script clears those lists.

Many scripts do so before they add their own. Without `render_init` nothing of Quell's would run
before Blender copies the scene, so a handler returns as soon as its list has let go of it.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType

import bpy

Handler = Callable[..., object]

# How often a handler may come back between two renders. Without a limit, a script that pops
# handlers until the list is empty would never end.
_MOST_RETURNS = 100


class _Entry:
    def __init__(self, event: str, handler: Handler) -> None:
        self._listed: list[Handler] = getattr(bpy.app.handlers, event)
        self._handler = handler
        self._watch: weakref.ref[FunctionType] | None = None
        self._returns = 0

    def restore(self) -> None:
        self._returns = 0
        self._add()

    def remove(self) -> None:
        self._watch = None
        self._listed[:] = [each for each in self._listed if not is_same(each, self._handler)]

    def _add(self) -> None:
        """Add a copy of the handler. Only the list keeps it alive, so its removal is noticed."""
        copy = self._watch() if self._watch else None
        if copy is None:
            copy = FunctionType(self._handler.__code__, self._handler.__globals__)
            self._watch = weakref.ref(copy, self._come_back)
        if copy not in self._listed:
            self._listed.append(bpy.app.handlers.persistent(copy))

    def _come_back(self, _: object) -> None:
        self._returns += 1
        if self._returns <= _MOST_RETURNS:
            self._add()


_entries: list[_Entry] = []


@contextmanager
def handling(event: str, handler: Handler) -> Iterator[None]:
    """Keep a handler in an event's list for as long as the `with` block lasts.

    It must be a module-level function without default arguments.
    """
    entry = _Entry(event, handler)
    entry.restore()
    _entries.append(entry)
    try:
        yield
    finally:
        _entries.remove(entry)
        entry.remove()


def restore_handlers() -> None:
    """Put all of Quell's handlers back, even those that a script removed but still refers to."""
    for entry in _entries:
        entry.restore()


def is_same(listed: object, handler: Handler) -> bool:
    return getattr(listed, "__code__", None) is handler.__code__
