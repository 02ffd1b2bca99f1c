"""Quell, the Blender extension. Nothing is imported until Blender enables it."""

from contextlib import ExitStack
from importlib import import_module

MODULES = (
    "operators.session",
    "operators.overrides",
    "operators.background",
    "operators.main_thread",
    "operators.settings.scene",
    "operators.settings.migration",
    "ui.preferences",
    "operators.settings.machine",
    "operators.settings.gpu_support",
    "operators.cycles.lifecycle",
    "operators.render.frames",
    "operators.leftovers",
    "operators.stages.choice",
    "operators.stages.commands",
    "operators.render.saved_files",
    "operators.render.button",
    "operators.render.compare",
    "operators.render.blenders_denoiser",
    "operators.estimate.commands",
    "operators.node.in_render",
    "operators.node.in_editor",
    "operators.node.file_outputs",
    "operators.node.commands",
    "operators.bake.command",
    "operators.sequence",
    "operators.command",
    "ui.panels",
    "ui.image_editor",
    "ui.node",
    "ui.bake",
    "ui.stages",
    "ui.sequence",
)
"""Each has any of these: `classes`; `handlers`, by their events in `bpy.app.handlers`; `steps`, to
be part of every render; `register()` and `unregister()`."""

_undo = ExitStack()


def register() -> None:
    import bpy

    from .operators.cycles.lifecycle import owner
    from .operators.handlers import handling

    # If a module fails, those before it are unregistered again.
    with ExitStack() as undo:
        for name in MODULES:
            module = import_module(f".{name}", __package__)
            for each in getattr(module, "classes", ()):
                bpy.utils.register_class(each)
                undo.callback(bpy.utils.unregister_class, each)
            for event, handler in getattr(module, "handlers", {}).items():
                undo.enter_context(handling(event, handler))
            for step in getattr(module, "steps", ()):
                undo.enter_context(owner.with_step(step))
            if hasattr(module, "register"):
                module.register()
            if hasattr(module, "unregister"):
                undo.callback(module.unregister)
        _undo.push(undo.pop_all())


def unregister() -> None:
    _undo.close()
