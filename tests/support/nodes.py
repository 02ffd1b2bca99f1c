"""Compositor trees with Quell Denoise nodes, and what they ought to give. Needs `bpy`."""

import bpy
import numpy as np

from denoise_core import denoise
from denoise_core.files.passes import read_passes

GUIDES = {"Albedo": "Denoising Albedo", "Normal": "Denoising Normal"}
DIRECT, INDIRECT = (
    ("Diffuse Direct", "Diffuse Indirect") if bpy.app.version >= (5, 0) else ("DiffDir", "DiffInd")
)


def add_node(tree, color=None, guides=None):
    """A node with the quickest settings. `guides` is a node that has Cycles' guide passes."""
    bpy.ops.quell.add_node()
    node = tree.nodes.active
    node.quell_quality = node.quell_prefilter = "fast"
    if color:
        tree.links.new(color, node.inputs["Image"])
    for socket, name in GUIDES.items() if guides else ():
        tree.links.new(guides.outputs[name], node.inputs[socket])
    return node


def add_group(tree, inputs):
    """A group node with these inputs, by name and type, and the two ends of its inside."""
    group = bpy.data.node_groups.new("Group", "CompositorNodeTree")
    for name, kind in inputs.items():
        group.interface.new_socket(name, socket_type=f"NodeSocket{kind}")
    group.interface.new_socket("Result", in_out="OUTPUT", socket_type="NodeSocketColor")
    start, end = group.nodes.new("NodeGroupInput"), group.nodes.new("NodeGroupOutput")
    node = tree.nodes.new("CompositorNodeGroup")
    node.node_tree = group
    return node, start, end


def add_sum(tree, first, second):
    mix = tree.nodes.new("ShaderNodeMix")
    mix.data_type, mix.blend_type = "RGBA", "ADD"
    mix.inputs[0].default_value = 1
    tree.links.new(first, mix.inputs[6])
    tree.links.new(second, mix.inputs[7])
    return mix.outputs[2]


def expected(color, passes=None, **options):
    """The library's result for a colour, guided by a layer's passes if they are given."""
    guides = {role.lower(): passes[name] for role, name in GUIDES.items()} if passes else {}
    return denoise(
        color, **guides, **{"quality": "fast", "prefilter": "fast", "alpha": "keep"} | options
    )


def written(folder, pattern="*.exr"):
    """The picture in the one file that a File Output node wrote."""
    (path,) = folder.glob(pattern)
    (passes,) = read_passes(path).values()
    return next(iter(passes.values()))


def assert_same(ours, wanted, tolerance=1e-6):
    channels = min(ours.shape[2], wanted.shape[2])
    np.testing.assert_allclose(ours[..., :channels], wanted[..., :channels], tolerance, tolerance)
