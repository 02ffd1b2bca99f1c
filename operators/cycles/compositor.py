"""A scene's compositor: one node tree before Blender 5.3, and a stack of effects since."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy

HAS_EFFECTS = bpy.app.version >= (5, 3)


@dataclass(frozen=True)
class Effect:
    """A node tree that the compositor runs. In a path of nodes, it acts as a group node."""

    scene: Any
    node_tree: Any
    index: int = 0
    before: "Effect | None" = None
    """The previous effect, whose result is the first input. If None, the first view layer is."""
    mute = False

    @property
    def name(self) -> str:
        return f"Effect {self.index}"

    def setting(self, identifier: str) -> Any:
        """Return the artist's setting for an input of the tree. Its `value` is the socket's."""
        inputs = self.scene.compositor_effects[self.index].properties.inputs
        return getattr(inputs, identifier, None)


def effects_of(scene: Any, *, preview: bool = False) -> list[Effect]:
    """List the effects in the order in which they run, in a render or in the editor's preview."""
    if not HAS_EFFECTS:
        return [Effect(scene, tree) for tree in all_trees(scene)]
    effects: list[Effect] = []
    for index, each in enumerate(scene.compositor_effects):
        if each.node_group and (each.enable_for_preview if preview else each.enable_for_render):
            effects.append(Effect(scene, each.node_group, index, effects[-1] if effects else None))
    return effects


def all_trees(scene: Any) -> list[Any]:
    """List the scene's compositor trees, with the active one first."""
    if HAS_EFFECTS:
        effects = sorted(scene.compositor_effects, key=lambda each: not each.is_active)
        trees = [each.node_group for each in effects]
    elif bpy.app.version >= (5, 0):
        trees = [scene.compositing_node_group]
    else:
        trees = [scene.node_tree] if scene.use_nodes else []
    return [tree for tree in trees if tree]


def set_tree(scene: Any, tree: Any) -> None:
    """Give a compositor tree to a scene that has none. It needs Blender 5."""
    if HAS_EFFECTS:
        effects = scene.compositor_effects
        (effects.active or effects.new(tree.name)).node_group = tree
    else:
        scene.compositing_node_group = tree


def nodes_in(tree: Any) -> Iterator[Any]:
    """Yield the nodes of a tree, and those in its node groups."""
    for node in tree.nodes:
        yield node
        if getattr(node, "node_tree", None):
            yield from nodes_in(node.node_tree)


def running_nodes(scene: Any) -> list[Any]:
    effects = effects_of(scene) if scene.render.use_compositing else []
    return [node for each in effects for node in nodes_in(each.node_tree) if not node.mute]


def scenes_read_by(scene: Any) -> set[Any]:
    readers = (node for node in running_nodes(scene) if node.type in {"R_LAYERS", "CRYPTOMATTE_V2"})
    return {node.scene for node in readers if node.scene}
