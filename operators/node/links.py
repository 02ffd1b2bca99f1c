"""Following links upstream, through reroutes, muted nodes, node groups and effects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from ..cycles.compositor import HAS_EFFECTS, Effect
from .group import is_quell_node

Path = tuple[Any, ...]
"""Where a node is: its `Effect`, then the group nodes around it from the outermost."""

_NUMBERS = {"VALUE", "INT", "BOOLEAN"}


@dataclass(frozen=True)
class Instance:
    """A node. One inside a group has an instance for each use of the group."""

    node: Any
    path: Path

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(node.name for node in (*self.path, self.node))


@dataclass(frozen=True)
class Origin:
    """Where a value comes from: an output, or an unlinked input that holds the value itself."""

    socket: Any
    path: Path

    @property
    def instance(self) -> Instance:
        return Instance(self.socket.node, self.path)

    @property
    def is_effect_input(self) -> bool:
        """Whether this is an input of an effect. The first is the render, the others settings."""
        return HAS_EFFECTS and len(self.path) == 1 and self.socket.node.type == "GROUP_INPUT"

    @property
    def is_render(self) -> bool:
        return self.is_effect_input and _is_first(self.socket)


def is_plain_group(node: Any) -> bool:
    return getattr(node, "node_tree", None) is not None and not is_quell_node(node)


def _all_instances(path: Path) -> Iterator[Instance]:
    """Yield every node of a tree and of the groups in it, linked or not."""
    for node in path[-1].node_tree.nodes:
        yield Instance(node, path)
        if is_plain_group(node):
            yield from _all_instances((*path, node))


class Links:
    """Follows links, and caches each tree's, since Blender searches anew for every socket.

    The cache misses later edits, so make a new one each time.
    """

    def __init__(self) -> None:
        self._links: dict[Any, dict[Any, Any]] = {}

    def follow(self, socket: Any, path: Path) -> Origin:
        """Find what feeds an input. Stop early at a socket that turns a colour into a number."""
        passed = set()
        narrowed = None
        while (output := self._linked_to(socket)) and (output, path) not in passed:
            passed.add((output, path))
            if output.type in _NUMBERS:
                narrowed = Origin(output, path)
            elif narrowed:
                return narrowed
            behind = _behind(output, path)
            if behind is None:
                return Origin(output, path)
            socket, path = behind
            if socket.is_output:
                break
        return Origin(socket, path)

    def inputs_of(self, instance: Instance) -> list[Origin]:
        node = instance.node
        if not node.outputs or (not node.mute and not _only_forwards(node)):
            return [self.follow(socket, instance.path) for socket in node.inputs if socket.enabled]
        behind = (_behind(output, instance.path) for output in node.outputs)
        return [self.follow(*each) for each in behind if each and not each[0].is_output]

    def upstream(self, instances: Iterable[Instance]) -> list[Instance]:
        """List these nodes and all that they depend on, each after what it depends on."""
        order, seen = [], set()
        stack = [(instance, False) for instance in instances][::-1]
        while stack:
            instance, finished = stack.pop()
            if finished:
                order.append(instance)
            elif instance not in seen:
                seen.add(instance)
                stack.append((instance, True))
                stack += [
                    (origin.instance, False)
                    for origin in self.inputs_of(instance)
                    if is_linked(origin)
                ]
        return order

    def _linked_to(self, socket: Any) -> Any:
        tree = socket.id_data
        if tree not in self._links:
            self._links[tree] = {
                link.to_socket: link.from_socket
                for link in tree.links
                if not link.is_muted
                # A hidden socket's pass may still be in the render, and gets a warning if it is
                # not.
                if (link.is_valid and link.from_socket.enabled) or link.from_node.type == "R_LAYERS"
            }
        return self._links[tree].get(socket)


def is_linked(origin: Origin) -> bool:
    """Whether the value comes from an output with something behind it, unlike an empty group's."""
    return bool(origin.socket.is_output) and _behind(origin.socket, origin.path) != (
        origin.socket,
        origin.path,
    )


def outputs_of(effects: list[Effect]) -> list[Instance]:
    """List the compositor's output nodes, whose inputs it computes."""
    kinds = {"COMPOSITE", "OUTPUT_FILE"} | (set() if bpy.app.background else {"VIEWER"})
    results = [Instance(_group_output(last.node_tree), (last,)) for last in effects[-1:]]
    return [
        each
        for effect in effects
        for each in _all_instances((effect,))
        if each.node.type in kinds or each in results
        if not any(node.mute for node in (*each.path, each.node))
    ]


def _only_forwards(node: Any) -> bool:
    return node.type in {"REROUTE", "GROUP_INPUT"} or is_plain_group(node)


def _behind(output: Any, path: Path) -> tuple[Any, Path] | None:
    """Return the input that an output forwards, with its path, or None if its node computes it.

    If that input is missing, return the output itself.
    """
    node = output.node
    if node.mute or node.type == "REROUTE":
        inputs = [link.from_socket for link in node.internal_links if link.to_socket == output]
        return (inputs[0] if inputs else output), path
    if node.type == "GROUP_INPUT" and len(path) == 1:
        before = path[0].before
        if not (before and _is_first(output)):
            return None
        result = _group_output(before.node_tree)
        return (result.inputs[0], (before,)) if result else (output, path)
    if node.type == "GROUP_INPUT":
        far_node, far_path = path[-1], path[:-1]
    elif is_plain_group(node):
        far_node, far_path = _group_output(node.node_tree), (*path, node)
    else:
        return None
    for socket in far_node.inputs if far_node else ():
        if socket.identifier == output.identifier:
            return socket, far_path
    return output, path


def _is_first(output: Any) -> bool:
    return bool(output == output.node.outputs[0])


def _group_output(tree: Any) -> Any:
    outputs = (node for node in tree.nodes if node.type == "GROUP_OUTPUT")
    return next((node for node in outputs if node.is_active_output), None)
