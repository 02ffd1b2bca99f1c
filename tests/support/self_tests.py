"""Self-tests in real child processes that take a moment, where timing a frame takes seconds."""

from denoise_core.backends.selection import child, self_test


def shorten(monkeypatch, variant=self_test.FAMILY):
    first = f"import {self_test.__name__} as test; test.TIMED_SIZES = [(16, 16)]; "
    first += f"test.FAMILY = {variant!r}; "
    call = "importlib.import_module"
    monkeypatch.setattr(child, "_START", child._START.replace(call, first + call))
