"""Quell, the Blender extension. Nothing is imported until Blender enables it."""

from contextlib import ExitStack
from importlib import import_module

MODULES = (
    "ui.properties",
    "ui.preferences",
    "operators.session",
    "operators.background",
    "operators.render.run",
    "operators.render.hooks",
    "operators.render.button",
    "operators.render.flip",
    "operators.node.events",
    "operators.node.commands",
    "operators.bake.command",
    "operators.sequence",
    "operators.gpu_support",
    "operators.command",
    "ui.panels",
    "ui.node",
    "ui.bake",
    "ui.sequence",
)
"""Each has any of a `classes` tuple, `register()` and `unregister()`.

The node's wrappers must come after the render's, which do not pass every call on to Cycles.
"""

_undo = ExitStack()


def register() -> None:
    from bpy.utils import register_class, unregister_class

    # If a module fails, those before it are unregistered again.
    with ExitStack() as undo:
        for name in MODULES:
            module = import_module(f".{name}", __package__)
            for each in getattr(module, "classes", ()):
                register_class(each)
                undo.callback(unregister_class, each)
            if hasattr(module, "register"):
                module.register()
            if hasattr(module, "unregister"):
                undo.callback(module.unregister)
        _undo.push(undo.pop_all())


def unregister() -> None:
    _undo.close()
