"""Eight light groups: Quell on every render, against one of Blender's Denoise nodes for each.

Run it with a Python that has `bpy`. Each time is that of a whole render, less that of a render
that denoises nothing. Quell also denoises the combined picture; the nodes do not.
"""

import argparse
from importlib import import_module
from typing import Any

from .blender_host import ADDON, installed, seconds


def add_groups_up(bpy: Any, scene: Any, quality: str, prefilter: str) -> list[Any]:
    """Build a compositor tree that denoises and sums the light groups. Return its Denoise nodes."""
    if bpy.app.version >= (5, 0):
        tree = scene.compositing_node_group = bpy.data.node_groups.new("Sum", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        output = tree.nodes.new("NodeGroupOutput")
    else:
        scene.use_nodes = True
        tree = scene.node_tree
        output = tree.nodes["Composite"]
    scene.render.compositor_device = scene.render.compositor_denoise_device = "CPU"
    passes, total, nodes = tree.nodes.new("CompositorNodeRLayers").outputs, None, []
    for group in scene.view_layers[0].lightgroups:
        nodes.append(node := tree.nodes.new("CompositorNodeDenoise"))
        if bpy.app.version >= (5, 0):
            node.inputs["Quality"].default_value = quality.title()
            node.inputs["Prefilter"].default_value = prefilter.title()
        else:
            node.quality, node.prefilter = quality.upper(), prefilter.upper()
        tree.links.new(passes[f"Combined_{group.name}"], node.inputs["Image"])
        for guide in "Albedo", "Normal":
            tree.links.new(passes[f"Denoising {guide}"], node.inputs[guide])
        add = tree.nodes.new("ShaderNodeVectorMath")
        tree.links.new(node.outputs[0], add.inputs[0])
        if total:
            tree.links.new(total, add.inputs[1])
        total = add.outputs[0]
    tree.links.new(total, output.inputs[0])
    return nodes


def measure(arguments: argparse.Namespace) -> list[str]:
    bpy = import_module("bpy")
    scene = import_module(".quality.scenes", __package__).studio()
    scene.cycles.samples, scene.cycles.use_denoising = 1, False
    scene.render.resolution_x, scene.render.resolution_y = arguments.size
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.quell.quality, scene.quell.prefilter = arguments.quality, arguments.prefilter
    scene.quell.passes = "all"
    nodes = add_groups_up(bpy, scene, arguments.quality, arguments.prefilter)
    render = bpy.ops.render.render

    def render_time(with_nodes: bool = False, with_quell: bool = False) -> float:
        scene.quell.enabled = with_quell
        for node in nodes:
            node.mute = not with_nodes
        scene.render.resolution_percentage = 5
        render()  # Loads the code and the weights.
        scene.render.resolution_percentage = 100
        return min(seconds(render) for _ in range(arguments.runs))

    alone = render_time()
    theirs, ours = render_time(with_nodes=True) - alone, render_time(with_quell=True) - alone
    bpy.ops.preferences.addon_disable(module=ADDON)
    return [
        f"Blender {bpy.app.version_string}; the render alone takes {alone:.2f} s",
        f"{len(nodes)} Denoise nodes: {theirs:.2f} s",
        f"Quell with passes=all: {ours:.2f} s, {theirs / ours:.2f} times as fast",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(960, 540), metavar=("W", "H"))
    parser.add_argument("--quality", default="high", choices=("high", "balanced", "fast"))
    parser.add_argument("--prefilter", default="accurate", choices=("accurate", "fast", "none"))
    parser.add_argument("--runs", type=int, default=1, help="runs, of which the fastest counts")
    arguments = parser.parse_args()
    with installed():
        print(*measure(arguments), sep="\n")


if __name__ == "__main__":
    main()
