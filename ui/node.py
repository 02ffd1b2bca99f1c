"""The Quell Denoise node in the compositor's menus and sidebar."""

from typing import Any

import bpy
from bpy.types import Context, Panel

from ..operators.node import group, menus, status
from .layout import draw_text, split


class QUELL_PT_node(Panel):
    bl_label = "Quell Denoise"
    bl_space_type = "NODE_EDITOR"
    bl_region_type = "UI"
    bl_category = "Node"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.active_node is not None and group.is_quell_node(context.active_node)

    def draw(self, context: Any) -> None:
        layout, node = split(self.layout), context.active_node
        for menu in menus.MENUS:
            row = layout.row()
            row.enabled = not node.inputs[menu].is_linked
            row.prop(node, _property_name(menu))
        if message := status.message_of(node):
            box = layout.box()
            box.alert = status.has_failed(node)
            draw_text(box, message, "ERROR", margin=90)
        layout.operator("quell.update_nodes", text="Update", icon="FILE_REFRESH")


def _property_name(menu: str) -> str:
    return f"quell_{menu.lower()}"


def _menu_property(menu: str) -> Any:
    """Make a property that shows a socket as a menu, even in Blender 4, where it is a number."""
    choices = menus.MENUS[menu]

    def get(node: Any) -> int:
        value = node.inputs[menu].default_value if group.is_quell_node(node) else 0
        return choices.index(menus.choice_of(menu, value))

    return bpy.props.EnumProperty(
        name=menu,
        items=[(each, menus.title(each), menus.describe(menu, each)) for each in choices],
        get=get,
        set=lambda node, index: menus.choose(node, menu, choices[index]),
        options=set(),
    )


def _draw_add_entry(menu: Any, context: Context) -> None:
    menu.layout.separator()
    menu.layout.operator("quell.add_node")


def _draw_swap_entry(menu: Any, context: Any) -> None:
    if context.space_data.tree_type == "CompositorNodeTree":
        menu.layout.separator()
        menu.layout.operator("quell.swap_nodes")


_ENTRIES = {"NODE_MT_category_compositor_filter": _draw_add_entry, "NODE_MT_node": _draw_swap_entry}

classes = (QUELL_PT_node,)


def register() -> None:
    for menu in menus.MENUS:
        setattr(bpy.types.CompositorNodeGroup, _property_name(menu), _menu_property(menu))
    for name, draw in _ENTRIES.items():
        getattr(bpy.types, name).append(draw)


def unregister() -> None:
    for name, draw in _ENTRIES.items():
        getattr(bpy.types, name).remove(draw)
    for menu in menus.MENUS:
        delattr(bpy.types.CompositorNodeGroup, _property_name(menu))
