"""Run by Blender in a window: confirms Quell's dialogs with the keyboard, and watches the work."""

import os
import traceback

import bpy
from bl_ext.user_default.quell.operators.settings import gpu_support, machine

window = bpy.context.window_manager.windows[0]


def confirm(operator, **properties):
    window.event_simulate("MOUSEMOVE", "NOTHING", x=300, y=300)
    yield
    with bpy.context.temp_override(window=window):
        assert operator("INVOKE_DEFAULT", **properties) == {"RUNNING_MODAL"}
    yield
    assert not window.modal_operators
    assert gpu_support.download is None
    for value in ("PRESS", "RELEASE"):
        window.event_simulate("RET", value, x=300, y=300)


def until(condition):
    while not condition():
        yield


def steps():
    yield from confirm(bpy.ops.quell.denoise_sequence, filepath="//raw", output="//dialog/")
    yield from until(lambda: window.modal_operators)
    yield from until(lambda: not window.modal_operators)

    for cancel in (True, False):
        yield from confirm(bpy.ops.quell.install_gpu_support)
        yield from until(lambda: gpu_support.download)
        if cancel:
            bpy.ops.quell.cancel_gpu_support()
        yield from until(lambda: gpu_support.download is None)
        left = [path.name for path in machine.installed_folder().parent.iterdir()]
        assert (left, gpu_support.failure) == ([] if cancel else ["gpu"], "")
    assert os.environ["QUELL_GPU_LIBRARIES"] == str(machine.installed_folder())
    bpy.ops.quell.remove_gpu_support()
    print("All steps done")


def tick(script=steps()):  # noqa: B008
    try:
        next(script)
        return 0.01
    except StopIteration:
        bpy.ops.wm.quit_blender()
    except Exception:
        traceback.print_exc()
        os._exit(1)


# Blender itself stays offline, because online it would contact its own servers.
gpu_support.may_go_online = lambda: True
bpy.context.preferences.view.use_save_prompt = False
bpy.app.timers.register(tick)
