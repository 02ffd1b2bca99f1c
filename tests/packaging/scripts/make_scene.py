"""Run by Blender: renders two noisy frames to raw/, then saves scene.blend with Quell on."""

from pathlib import Path

import bpy

scene = bpy.context.scene
render, folder = scene.render, Path.cwd()
render.engine, render.resolution_x, render.resolution_y = "CYCLES", 64, 48
scene.frame_end = 2
scene.cycles.samples, scene.cycles.use_animated_seed, scene.cycles.use_denoising = 2, True, False
scene.view_layers[0].cycles.denoising_store_passes = True
bpy.ops.mesh.primitive_plane_add(size=12, location=(0, 0, -1))
bpy.data.lights["Light"].shadow_soft_size = 2
if bpy.app.version >= (5, 0):
    render.image_settings.media_type = "MULTI_LAYER_IMAGE"
render.image_settings.file_format, render.image_settings.color_depth = "OPEN_EXR_MULTILAYER", "32"

render.filepath = str(folder / "raw" / "####")
bpy.ops.render.render(animation=True)

render.filepath = "//frames/####"
scene.quell.enabled, scene.quell.quality = True, "fast"
bpy.context.preferences.filepaths.file_preview_type = "NONE"
bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"))
