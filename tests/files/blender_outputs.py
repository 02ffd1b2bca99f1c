"""Has Blender save a small stereo render of two layers in each of its ways. Takes a folder."""

import os
import sys

import bpy

folder, scene = sys.argv[1], bpy.context.scene
is_5 = bpy.app.version >= (5,)
scene.render.engine = "CYCLES"
scene.render.resolution_x, scene.render.resolution_y = 48, 32
scene.render.threads_mode, scene.render.threads = "FIXED", 1
scene.cycles.samples, scene.cycles.use_denoising = 2, True
scene.cycles.denoising_quality, scene.cycles.denoising_prefilter = "FAST", "FAST"
scene.render.use_multiview = True

first, second = scene.view_layers[0], scene.view_layers.new("set.001")
first.cycles.use_denoising = False
first.cycles.denoising_store_passes = second.cycles.denoising_store_passes = True
first.use_pass_cryptomatte_object = first.use_pass_z = first.use_pass_vector = True
first.use_pass_emit = first.use_pass_environment = True
for lobe in ("diffuse", "glossy"):
    for step in ("direct", "indirect", "color"):
        setattr(first, f"use_pass_{lobe}_{step}", True)
for name, source in (("key", bpy.data.objects["Light"]), ("sky", scene.world)):
    first.lightgroups.add(name=name)
    source.lightgroup = name


def multilayer(settings):
    if is_5:
        settings.media_type = "MULTI_LAYER_IMAGE"
    settings.file_format, settings.color_depth = "OPEN_EXR_MULTILAYER", "32"
    settings.views_format = "MULTIVIEW"


if is_5:
    tree = scene.compositing_node_group = bpy.data.node_groups.new("Tree", "CompositorNodeTree")
    scene.render.compositor_device = "CPU"
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    layers = tree.nodes.new("CompositorNodeRLayers")
    tree.links.new(layers.outputs["Image"], tree.nodes.new("NodeGroupOutput").inputs[0])
else:
    scene.use_nodes = True
    tree = scene.node_tree
    layers = tree.nodes["Render Layers"]
output = tree.nodes.new("CompositorNodeOutputFile")
multilayer(output.format)
if is_5:
    output.directory, output.file_name = folder, "node####"
else:
    output.base_path = f"{folder}/node####"
    output.layer_slots.clear()
for name in ("Image", "Denoising Albedo", "Denoising Normal"):
    if is_5:
        output.file_output_items.new("VECTOR" if "Normal" in name else "RGBA", name)
    else:
        output.layer_slots.new(name)
    tree.links.new(layers.outputs[name], output.inputs[name])

multilayer(scene.render.image_settings)
scene.render.filepath = f"{folder}/render.exr"
bpy.ops.render.render(write_still=True)
os._exit(0)  # the module can hang on its way out
