"""The one place that changes Cycles: it wraps the engine's methods, and puts them back.

They are wrapped in place because a subclass of the engine makes the next stock render crash.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from ...denoise_core.errors import QuellError

Method = Callable[..., None]

ARGUMENT_COUNTS = {
    "update_render_passes": 3,
    "update": 3,
    "render": 2,
    "render_frame_finish": 1,
    "draw": 3,
}


@contextmanager
def wrapped(**hooks: Method) -> Iterator[None]:
    """Have Blender call `hook(method, engine, ...)` in place of each named method."""
    engine_class = _checked_engine_class()
    with ExitStack() as stack:
        for name, hook in hooks.items():
            stack.enter_context(_wrapped_method(engine_class, name, hook))
        yield


def collect_tiles(engine: Any) -> None:
    """Make Cycles deliver now the pixels that a tiled render keeps on disk until the frame ends."""
    import_module("cycles.engine").render_frame_finish(engine)


def discard_session(engine: Any) -> None:
    """Make Cycles forget the scene, so that its next `update` starts from nothing."""
    cycles = import_module("cycles.engine")
    # Finishing the frame releases the display without holding the GIL. `free` would do so while
    # holding it, and wait for ever for a window that needs the GIL to finish drawing.
    cycles.render_frame_finish(engine)
    cycles.free(engine)
    engine.session = None


def _checked_engine_class() -> type:
    try:
        engine_class: type = import_module("cycles").CyclesRender
        for name, count in ARGUMENT_COUNTS.items():
            inspect.signature(getattr(engine_class, name)).bind(*range(count))
    except (ImportError, AttributeError, TypeError) as error:
        raise QuellError(
            f"Cycles is not as Quell expects it ({error}). "
            "Update Quell, or disable other add-ons that change Cycles."
        ) from None
    return engine_class


@contextmanager
def _wrapped_method(engine_class: type, name: str, hook: Method) -> Iterator[None]:
    method, active = getattr(engine_class, name), True

    def call(*arguments: Any) -> None:
        if active:
            hook(method, *arguments)
        else:
            method(*arguments)

    # Blender counts a method's parameters, so they have to be spelled out.
    wrapper = {
        1: lambda self: call(self),
        2: lambda self, first: call(self, first),
        3: lambda self, first, second: call(self, first, second),
    }[ARGUMENT_COUNTS[name]]
    setattr(engine_class, name, wrapper)
    try:
        yield
    finally:
        # If another add-on has wrapped the wrapper since, it stays and only passes calls on.
        active = False
        if getattr(engine_class, name) is wrapper:
            setattr(engine_class, name, method)
