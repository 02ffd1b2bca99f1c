"""A scene's compositor: one node tree before Blender 5.3, and a stack of effects since."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy

HAS_EFFECTS = bpy.app.version >= (5, 3)


@dataclass(frozen=True)
class Effect:
    """A tree that the compositor runs. It stands where a group node would around that tree."""

    scene: Any
    node_tree: Any
    index: int = 0
    before: "Effect | None" = None
    """Its result is this one's first input. Without one, that is the scene's first view layer."""
    mute = False

    @property
    def name(self) -> str:
        return f"Effect {self.index}"

    def setting(self, identifier: str) -> Any:
        """What the artist has set for an input of the tree; its `value` is the socket's."""
        inputs = self.scene.compositor_effects[self.index].properties.inputs
        return getattr(inputs, identifier, None)


def effects_of(scene: Any, *, preview: bool = False) -> list[Effect]:
    """In the order in which they run, in a render or else in the editor's preview."""
    if not HAS_EFFECTS:
        return [Effect(scene, tree) for tree in all_trees(scene)]
    effects: list[Effect] = []
    for index, each in enumerate(scene.compositor_effects):
        if each.node_group and (each.enable_for_preview if preview else each.enable_for_render):
            effects.append(Effect(scene, each.node_group, index, effects[-1] if effects else None))
    return effects


def all_trees(scene: Any) -> list[Any]:
    """The active one first."""
    if HAS_EFFECTS:
        effects = sorted(scene.compositor_effects, key=lambda each: not each.is_active)
        trees = [each.node_group for each in effects]
    elif bpy.app.version >= (5, 0):
        trees = [scene.compositing_node_group]
    else:
        trees = [scene.node_tree] if scene.use_nodes else []
    return [tree for tree in trees if tree]


def set_tree(scene: Any, tree: Any) -> None:
    """In Blender 5, for a scene that has none."""
    if HAS_EFFECTS:
        effects = scene.compositor_effects
        (effects.active or effects.new(tree.name)).node_group = tree
    else:
        scene.compositing_node_group = tree


def nodes_in(tree: Any) -> Iterator[Any]:
    """Those in its groups too."""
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
