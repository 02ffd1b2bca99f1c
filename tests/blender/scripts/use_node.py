"""Run by a Blender with a window: renders once, then edits a node and watches the backdrop."""

import runpy
import time
from importlib import import_module
from pathlib import Path

import bpy
import cycles.engine
import numpy as np

ADDON = "bl_ext.user_default.quell"
denoise = import_module(f"{ADDON}.denoise_core").denoise
snapshot = import_module(f"{ADDON}.operators.cycles.snapshot")
PATIENCE = 60


def backdrop_becomes(wanted):
    """Within the half floats of the GPU compositor, which is Blender's default."""
    deadline = time.monotonic() + PATIENCE
    while True:
        yield
        if bpy.app.is_job_running("COMPOSITE"):
            continue
        shown = np.array(bpy.data.images["Viewer Node"].pixels).reshape(-1, 4)[:, :3]
        rows = wanted[..., :3].reshape(-1, 3)
        if shown.shape == rows.shape and np.allclose(shown, rows, 2e-3, 2e-4):
            return
        assert time.monotonic() < deadline, "The backdrop did not follow."


def steps():
    scene, window = bpy.context.scene, bpy.context.window_manager.windows[0]
    area = next(each for each in window.screen.areas if each.type == "VIEW_3D")
    area.ui_type = "CompositorNodeTree"
    area.spaces.active.show_backdrop = area.spaces.active.show_region_ui = True
    yield
    tree = area.spaces.active.edit_tree
    node, layers = tree.nodes["Quell Denoise"], tree.nodes["Render Layers"]
    tree.links.new(node.outputs[0], tree.nodes.new("CompositorNodeViewer").inputs[0])

    def call(operator, *arguments):
        with bpy.context.temp_override(window=window, area=area):
            operator(*arguments)

    def denoised(color, prefilter):
        guides = passes["Denoising Albedo"], passes["Denoising Normal"]
        return denoise(color, *guides, quality="fast", prefilter=prefilter)

    call(bpy.ops.render.render, "INVOKE_DEFAULT")
    yield
    while bpy.app.is_job_running("RENDER"):
        yield
    passes = snapshot.take(scene).passes["ViewLayer"][""]
    yield from backdrop_becomes(denoised(passes["Combined"], "fast"))
    del cycles.engine.render

    node.quell_prefilter = "none"
    yield from backdrop_becomes(denoised(passes["Combined"], "none"))

    direct = next(name for name in passes if name.startswith("Diff"))
    tree.links.new(layers.outputs[direct], node.inputs["Image"])
    yield from backdrop_becomes(denoised(passes[direct], "none"))

    bpy.ops.wm.save_mainfile()
    node.quell_prefilter = "fast"
    call(bpy.ops.ed.undo_push)
    yield from backdrop_becomes(denoised(passes[direct], "fast"))

    brighter = tree.nodes.new("CompositorNodeExposure")
    brighter.inputs["Exposure"].default_value = 1
    tree.links.new(layers.outputs["Image"], brighter.inputs[0])
    tree.links.new(brighter.outputs[0], node.inputs["Image"])
    scene.render.compositor_device = "CPU"  # A software GPU takes long to start.
    call(bpy.ops.ed.undo_push)
    yield from backdrop_becomes(denoised(2 * passes["Combined"], "fast"))

    call(bpy.ops.ed.undo)
    yield from backdrop_becomes(denoised(passes[direct], "fast"))


runpy.run_path(str(Path(__file__).with_name("stepping.py")))["run"](steps())
