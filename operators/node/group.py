"""The node group behind a Quell Denoise node. It is made of Blender's own nodes alone.

Python cannot compute inside the compositor, so the group shows pictures that Quell made earlier,
one in each of its slots. A slot's alpha holds a signature of the noisy picture it was made from,
and the group shows the slot whose signature fits the picture that arrives. If none does, as without
Quell or in the viewport, the input passes through. The same rule tells apart the eyes of a stereo
pair and the uses of a group that the node sits in.
"""

from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from . import menus

NAME = "Quell Denoise"
DESCRIPTION = "Denoise a render or an image with Quell"
VERSION_KEY = "quell_node_version"
VERSION = 1

SIGNATURE_FLOOR = 0.03
"""Added to the length of a pixel's colour to give its signature, so an empty slot fits nothing."""
_TOLERANCE = 0.005  # It allows for the half floats of the GPU compositor.
_SLOT = "Slot"


def is_quell_group(tree: Any) -> bool:
    return tree is not None and VERSION_KEY in tree


def is_quell_node(node: Any) -> bool:
    return node.type == "GROUP" and is_quell_group(node.node_tree)


def all_groups() -> list[bpy.types.NodeTree]:
    return [tree for tree in bpy.data.node_groups if is_quell_group(tree)]


def new_node(tree: Any) -> Any:
    node = tree.nodes.new("CompositorNodeGroup")
    node.node_tree = _new_group()
    node.name = node.label = NAME
    node.show_options = False
    node.width = 160
    for menu, choice in menus.DEFAULTS.items():
        menus.choose(node, menu, choice)
    return node


def slots_of(group: Any) -> list[bpy.types.Image]:
    return [node.image for node in group.nodes if node.type == "IMAGE" and node.image]


def all_slots() -> list[bpy.types.Image]:
    return [slot for group in all_groups() for slot in slots_of(group)]


def check_usable(node: Any) -> None:
    if node.node_tree[VERSION_KEY] > VERSION:
        raise QuellError("It was made by a later release of Quell. Update the add-on.")
    if not node.id_data.is_editable:
        raise QuellError("It is linked from a library. Make its node group local.")


def provide_slots(node: Any, count: int) -> list[bpy.types.Image]:
    """Give the node this many slots of its own and return them. Change nothing if it has them."""
    group = node.node_tree
    if not group.is_editable or group.users - group.use_fake_user > 1:
        group = node.node_tree = group.copy()
    slots = slots_of(group)
    if len(slots) != count or any(image.users > 1 or image.library for image in slots):
        _build_slots(group, count)
        bpy.data.batch_remove([image for image in slots if not image.users])
    return slots_of(group)


def blank(slot: Any) -> None:
    slot.source, slot.filepath_raw = "GENERATED", ""
    slot.generated_width = slot.generated_height = 1
    slot.generated_color = (0, 0, 0, 0)


def _new_group() -> Any:
    group: Any = bpy.data.node_groups.new(f".{NAME}", "CompositorNodeTree")
    group[VERSION_KEY] = VERSION
    group.color_tag = "FILTER"
    group.description = DESCRIPTION
    _add_sockets(group)
    given = group.nodes.new("NodeGroupInput").outputs
    for menu in menus.MENUS:
        if given[menu].type == "MENU":
            _list_choices(group, menu, given[menu])

    noisy, strength = given["Image"], given["Strength"]
    length = _add(group, "ShaderNodeVectorMath", [noisy], operation="LENGTH").outputs["Value"]
    signature = _math(group, "ADD", length, SIGNATURE_FLOOR, name="Signature")
    _math(group, "MULTIPLY", signature, _TOLERANCE, name="Tolerance")
    alpha = _add(group, "CompositorNodeSeparateColor", [noisy]).outputs["Alpha"]
    clean = _add(group, "CompositorNodeSetAlpha", [noisy, alpha], name="Clean")
    if "Type" in clean.inputs:
        clean.inputs["Type"].default_value = "Replace Alpha"
    else:
        clean.mode = "REPLACE_ALPHA"
    mix = _add(group, "ShaderNodeMix", [strength], data_type="RGBA")
    group.links.new(noisy, mix.inputs[6])
    group.links.new(clean.outputs[0], mix.inputs[7])
    # Even at full strength, the mix would let a NaN in the noisy picture through.
    full = _math(group, "GREATER_THAN", strength, 1 - 1e-6)
    result = _add(group, "CompositorNodeSwitch", [full, mix.outputs[2], clean.outputs[0]])
    # Blender greys out an input that leads nowhere, so those that only Quell reads lead to a
    # switch that is always off.
    for name in ("Albedo", "Normal", "HDR", *menus.MENUS):
        unread = group.nodes[name].outputs[0] if given[name].type == "MENU" else given[name]
        result = _add(group, "CompositorNodeSwitch", [False, result.outputs[0], unread])
    _add(group, "NodeGroupOutput", [result.outputs[0]])
    _build_slots(group, 1)
    return group


def _add_sockets(group: Any) -> None:
    def add(name: str, kind: str, description: str, **values: Any) -> None:
        socket = group.interface.new_socket(
            name, description=description, socket_type=f"NodeSocket{kind}"
        )
        for key, value in values.items():
            setattr(socket, key, value)

    group.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    add("Image", "Color", "The noisy picture", default_value=(1, 1, 1, 1))
    add("Albedo", "Color", "The Denoising Albedo pass", hide_value=True)
    add("Normal", "Vector", "The Denoising Normal pass. It needs the albedo too", hide_value=True)
    add("HDR", "Bool", "Keep values above 1", default_value=True)
    for menu, choices in menus.MENUS.items():
        if bpy.app.version >= (5, 0):
            add(menu, "Menu", "", optional_label=True)
        else:
            legend = ", ".join(f"{i}: {menus.title(each)}" for i, each in enumerate(choices))
            default = choices.index(menus.DEFAULTS[menu])
            add(menu, "Int", legend, default_value=default, min_value=0, max_value=len(choices) - 1)
    limits = {"subtype": "FACTOR", "default_value": 1, "min_value": 0, "max_value": 1}
    add("Strength", "Float", "Below 1, mix the noisy picture back in", **limits)


def _list_choices(group: Any, menu: str, socket: Any) -> None:
    """Give a menu socket its entries, by linking it to a Menu Switch that has them."""
    switch = _add(group, "GeometryNodeMenuSwitch", [socket], name=menu)
    switch.enum_items.clear()
    for choice in menus.MENUS[menu]:
        switch.enum_items.new(menus.title(choice)).description = menus.describe(menu, choice)


def _build_slots(group: Any, count: int) -> None:
    for node in [node for node in group.nodes if node.name.startswith(_SLOT)]:
        group.nodes.remove(node)
    signature, tolerance = (group.nodes[name].outputs[0] for name in ("Signature", "Tolerance"))
    shown = next(node for node in group.nodes if node.type == "GROUP_INPUT").outputs["Image"]
    for _ in range(count):
        image = bpy.data.images.new(f".{NAME}", 1, 1, alpha=True, float_buffer=True, is_data=True)
        blank(image)
        slot = _add(group, "CompositorNodeImage", [], name=_SLOT, image=image).outputs
        gap = _math(group, "SUBTRACT", signature, slot["Alpha"], name=_SLOT)
        gap = _math(group, "ABSOLUTE", gap, name=_SLOT)
        misfit = _math(group, "GREATER_THAN", gap, tolerance, name=_SLOT)
        share = _add(group, "CompositorNodeLevels", [misfit], name=_SLOT).outputs["Mean"]
        switch = _add(group, "CompositorNodeSwitch", [share, slot["Image"], shown], name=_SLOT)
        shown = switch.outputs[0]
    group.links.new(shown, group.nodes["Clean"].inputs["Image"])


def _math(group: Any, operation: str, *inputs: Any, **properties: Any) -> Any:
    return _add(group, "ShaderNodeMath", inputs, operation=operation, **properties).outputs[0]


def _add(group: Any, kind: str, inputs: Any, **properties: Any) -> Any:
    """Add a node to the right of the others, with these sockets or values as its first inputs."""
    node = group.nodes.new(kind)
    node.location = (180 * len(group.nodes), 0)
    for key, value in properties.items():
        setattr(node, key, value)
    for socket, given in zip(node.inputs, inputs, strict=False):
        if isinstance(given, bpy.types.NodeSocket):
            group.links.new(given, socket)
        else:
            socket.default_value = given
    return node
