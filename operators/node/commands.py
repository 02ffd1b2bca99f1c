"""The operators that add, swap in and update Quell Denoise nodes."""

from typing import Any

import bpy
from bpy.types import Context, Event, Operator

from ...denoise_core.errors import QuellError
from ..background import fail
from ..cycles.compositor import all_trees, nodes_in, set_tree
from . import group, menus
from .in_editor import node_cache, note_edit


def _edited_tree(context: Any) -> Any:
    """Return the compositor tree or group that is open in the editor, or else the scene's."""
    space = context.space_data
    if getattr(space, "tree_type", "") == "CompositorNodeTree" and space.edit_tree:
        return space.edit_tree
    return next(iter(all_trees(context.scene)), None)


def _blenders_nodes(context: Any) -> list[Any]:
    """List Blender's Denoise nodes in the scene's compositor and its groups, except linked ones."""
    nodes = dict.fromkeys(node for tree in all_trees(context.scene) for node in nodes_in(tree))
    return [node for node in nodes if node.type == "DENOISE" and node.id_data.is_editable]


class QUELL_OT_add_node(Operator):
    """Denoise a render or an image with Quell"""

    bl_idname = "quell.add_node"
    bl_label = "Quell Denoise"
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        tree = _edited_tree(context)
        cls.poll_message_set("This node tree cannot be edited")
        return tree is None or (tree.is_editable and not group.is_quell_group(tree))

    def execute(self, context: Context) -> set[Any]:
        tree = _edited_tree(context)
        node = group.new_node(tree) if tree else _start_compositing(context.scene)
        for each in node.id_data.nodes:
            each.select = each == node
        node.id_data.nodes.active = node
        return {"FINISHED"}

    def invoke(self, context: Any, event: Event) -> set[Any]:
        space = context.space_data
        by_hand = getattr(space, "edit_tree", None) and context.region.type == "WINDOW"
        self.execute(context)
        if by_hand:
            space.cursor_location_from_region(event.mouse_region_x, event.mouse_region_y)
            _edited_tree(context).nodes.active.location = space.cursor_location
            bpy.ops.node.translate_attach_remove_on_cancel("INVOKE_DEFAULT")
        return {"FINISHED"}


class QUELL_OT_swap_nodes(Operator):
    """Replace Blender's Denoise nodes in this scene with Quell's, keeping links and settings"""

    bl_idname = "quell.swap_nodes"
    bl_label = "Swap Denoise Nodes for Quell"
    bl_options = {"REGISTER", "UNDO"}

    def execute(self, context: Context) -> set[Any]:
        nodes = _blenders_nodes(context)
        for node in nodes:
            _swap(node)
        self.report({"INFO"}, f"Denoise nodes swapped: {len(nodes)}")
        return {"FINISHED"}


class QUELL_OT_update_nodes(Operator):
    """Read the inputs again and retry nodes that failed, without tracing a ray"""

    bl_idname = "quell.update_nodes"
    bl_label = "Update Quell Nodes"

    def execute(self, context: Context) -> set[Any]:
        from ..cycles import replay, snapshot

        node_cache().close()
        note_edit()
        if bpy.app.background:  # Without a window, only a render runs the compositor.
            try:
                replay.replay(context.scene, snapshot.take(context.scene))
            except (QuellError, KeyboardInterrupt) as error:
                return fail(self, error)
        return {"FINISHED"}


def _start_compositing(scene: Any) -> Any:
    """Give a scene that has no compositor one that denoises its render."""
    if bpy.app.version >= (5, 0):
        tree: Any = bpy.data.node_groups.new("Compositor Nodes", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        set_tree(scene, tree)
        output = tree.nodes.new("NodeGroupOutput")
        layers = tree.nodes.new("CompositorNodeRLayers")
    else:
        dormant, scene.use_nodes = scene.node_tree, True
        if dormant:  # The artist's own tree, which was only switched off.
            return group.new_node(dormant)
        tree = scene.node_tree
        kinds = {node.type: node for node in tree.nodes}
        layers, output = kinds["R_LAYERS"], kinds["COMPOSITE"]
    node = group.new_node(tree)
    layers.location, node.location, output.location = (-420, 120), (-80, 120), (180, 120)
    passes = {each.name: each for each in layers.outputs if each.enabled}
    tree.links.new(passes.get("Noisy Image", passes["Image"]), node.inputs["Image"])
    for guide in ("Albedo", "Normal"):
        if socket := passes.get(f"Denoising {guide}"):
            tree.links.new(socket, node.inputs[guide])
    tree.links.new(node.outputs[0], output.inputs[0])
    return node


def _swap(old: Any) -> None:
    tree = old.id_data
    new = group.new_node(tree)
    for name in ("parent", "location", "mute", "hide", "select", "use_custom_color", "color"):
        setattr(new, name, getattr(old, name))
    new.label = old.label or new.label
    for name in ("Image", "HDR"):
        new.inputs[name].default_value = old.inputs[name].default_value
    for menu in menus.MENUS:
        value = old.inputs[menu].default_value if menu in old.inputs else getattr(old, menu.lower())
        menus.choose(new, menu, menus.choice_of(menu, value))
    for link in [link for link in tree.links if old in (link.from_node, link.to_node)]:
        muted, start, end = link.is_muted, link.from_socket, link.to_socket
        if link.from_node == old:
            tree.links.new(new.outputs[0], end).is_muted = muted
        elif end.type != "MENU":  # Blender's menus and Quell's have different entries.
            tree.links.new(start, new.inputs[end.name]).is_muted = muted
    if tree.nodes.active == old:
        tree.nodes.active = new
    tree.nodes.remove(old)


classes = (QUELL_OT_add_node, QUELL_OT_swap_nodes, QUELL_OT_update_nodes)
