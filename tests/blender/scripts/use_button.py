"""Run by a Blender with a window: renders, presses the button, stops it, and dismisses a dialog."""

import runpy
import threading
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np

ADDON = "bl_ext.user_default.quell"
snapshot = import_module(f"{ADDON}.operators.cycles.snapshot")
running = import_module(f"{ADDON}.operators.background").running
Runner = import_module(f"{ADDON}.denoise_core.filter.runner").Runner


def finished():
    yield
    while bpy.app.is_job_running("RENDER") or running:
        yield


def passes_of_a_preview(area):
    """Shows a material's preview in the area's header, and waits until Cycles is asked for it."""
    from cycles import engine

    render, seen = engine.render, []

    def look(cycles, depsgraph):
        seen.append(cycles.get_result().layers[0].passes.keys())

    def draw(header, context):
        header.layout.template_preview(bpy.data.materials["Material"], show_buttons=False)

    engine.render = look
    bpy.types.IMAGE_HT_header.prepend(draw)
    area.tag_redraw()
    while not seen or bpy.app.is_job_running("RENDER_PREVIEW"):
        yield
    bpy.types.IMAGE_HT_header.remove(draw)
    engine.render = render
    return seen[0]


def steps():
    scene, window = bpy.context.scene, bpy.context.window_manager.windows[0]
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False
    scene.render.resolution_x, scene.render.resolution_y = 64, 48
    scene.render.filepath = f"{Path.cwd()}/"
    scene.quell.quality = scene.quell.prefilter = "fast"
    area = next(each for each in window.screen.areas if each.type == "VIEW_3D")
    area.type = "IMAGE_EDITOR"
    editor = area.spaces.active

    def invoke(operator, **arguments):
        with bpy.context.temp_override(window=window, area=area):
            return operator("INVOKE_DEFAULT", **arguments)

    def combined():
        return snapshot.take(scene).passes["ViewLayer"][""]["Combined"]

    invoke(bpy.ops.render.render)
    yield from finished()
    editor.image, noisy = bpy.data.images["Render Result"], combined()

    # The work is held up until Blender has seen the key, which shows that it goes on answering.
    pressed, run = threading.Event(), Runner.run
    Runner.run = lambda *arguments: (pressed.wait(), run(*arguments))
    assert invoke(bpy.ops.quell.denoise_render) == {"RUNNING_MODAL"}
    window.event_simulate("ESC", "PRESS")
    yield from range(3)
    pressed.set()
    yield from finished()
    assert np.array_equal(combined(), noisy)

    invoke(bpy.ops.quell.denoise_render)
    yield from finished()
    denoised = combined()
    assert not np.array_equal(denoised, noisy)

    invoke(bpy.ops.quell.denoise_sequence)
    yield from range(3)
    window.event_simulate("ESC", "PRESS")
    yield from range(3)

    scene.quell.enabled = True
    invoke(bpy.ops.render.render)
    yield from finished()
    assert np.array_equal(combined(), denoised)

    assert (yield from passes_of_a_preview(area)) == ["Combined"]

    scene.quell.temporal, scene.frame_end = 1, 2
    invoke(bpy.ops.render.render, animation=True)
    yield from finished()
    assert len(list(Path.cwd().glob("*.png"))) == 2
    assert not scene.render.use_persistent_data


runpy.run_path(str(Path(__file__).with_name("stepping.py")))["run"](steps())
