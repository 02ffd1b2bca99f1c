"""Small Blender scenes, and ways to get at what they rendered. Needs `bpy`."""

import bpy
import numpy as np

from denoise_core.files.passes import read_passes


def fresh_scene(width=64, height=48):
    """A cube on a floor under a large lamp, in a new file that has no render yet."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = width, height
    scene.cycles.samples = 4
    scene.cycles.use_adaptive_sampling = False
    scene.cycles.use_denoising = False
    bpy.ops.mesh.primitive_plane_add(size=12, location=(0, 0, -1))
    bpy.data.lights["Light"].shadow_soft_size = 2
    save_as_multilayer(scene)
    return scene


def save_as_multilayer(scene):
    settings = scene.render.image_settings
    if bpy.app.version >= (5, 0):
        settings.media_type = "MULTI_LAYER_IMAGE"
    settings.file_format = "OPEN_EXR_MULTILAYER"
    settings.color_depth = "32"
    settings.exr_codec = "NONE"
    settings.views_format = "MULTIVIEW"


def saved_render(scene, path):
    """The Render Result, saved and read back: {(layer, view): {pass: array}}."""
    bpy.data.images["Render Result"].save_render(str(path), scene=scene)
    return read_passes(path)


def pixels(path):
    """An image file's pixels as Blender loads them."""
    image = bpy.data.images.load(str(path))
    width, height = image.size
    return np.array(image.pixels, np.float32).reshape(height, width, -1)


def compositor(scene):
    """The scene's new tree, its Render Layers node, and the socket that takes the final picture."""
    if bpy.app.version >= (5, 0):
        tree = bpy.data.node_groups.new("Tree", "CompositorNodeTree")
        if bpy.app.version >= (5, 3):
            scene.compositor_effects.clear()
            scene.compositor_effects.new("Effect").node_group = tree
        else:
            scene.compositing_node_group = tree
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        output = tree.nodes.new("NodeGroupOutput")
    else:
        scene.use_nodes = True
        tree = scene.node_tree
        tree.nodes.clear()
        output = tree.nodes.new("CompositorNodeComposite")
    scene.render.compositor_device = "CPU"
    layers = tree.nodes.new("CompositorNodeRLayers")
    tree.links.new(layers.outputs["Image"], output.inputs[0])
    return tree, layers, output.inputs[0]


def file_output(tree, socket, folder):
    """Write a socket to float EXR files in a folder of their own."""
    node = tree.nodes.new("CompositorNodeOutputFile")
    if bpy.app.version >= (5, 0):
        node.directory = str(folder)
        node.format.media_type = "IMAGE"
        node.file_output_items.new("RGBA", "Image")
    else:
        node.base_path = str(folder)
    node.format.file_format = "OPEN_EXR"
    node.format.color_depth = "32"
    tree.links.new(socket, node.inputs[0])
