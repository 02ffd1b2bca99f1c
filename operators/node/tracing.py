"""Following links upstream, through reroutes, muted nodes and node groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from .group import is_quell_node

Path = tuple[Any, ...]
"""The group nodes that something lies inside, the outermost first."""

_NUMBERS = {"VALUE", "INT", "BOOLEAN"}


@dataclass(frozen=True)
class Use:
    """A node. One inside a group has a use for each of the group's uses."""

    node: Any
    path: Path = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(node.name for node in (*self.path, self.node))


@dataclass(frozen=True)
class End:
    """Where a value comes from: an output, or an input that has no link and holds it itself."""

    socket: Any
    path: Path

    @property
    def use(self) -> Use:
        return Use(self.socket.node, self.path)


def compositor_tree(scene: Any) -> Any:
    if bpy.app.version >= (5, 0):
        return scene.compositing_node_group
    return scene.node_tree if scene.use_nodes else None


def is_plain_group(node: Any) -> bool:
    return getattr(node, "node_tree", None) is not None and not is_quell_node(node)


def all_uses(tree: Any, path: Path = ()) -> Iterator[Use]:
    """Every node of a tree and of the groups in it, linked or not."""
    for node in tree.nodes:
        yield Use(node, path)
        if is_plain_group(node):
            yield from all_uses(node.node_tree, (*path, node))


class Tracer:
    """Remembers each tree's links, which Blender searches anew for every socket. Use it once."""

    def __init__(self) -> None:
        self._links: dict[Any, dict[Any, Any]] = {}

    def follow(self, socket: Any, path: Path) -> End:
        """What feeds an input. Stops early at a socket that turns a colour into a number."""
        passed = set()
        narrowed = None
        while (output := self._linked_to(socket)) and (output, path) not in passed:
            passed.add((output, path))
            if output.type in _NUMBERS:
                narrowed = End(output, path)
            elif narrowed:
                return narrowed
            behind = _behind(output, path)
            if behind is None:
                return End(output, path)
            socket, path = behind
            if socket.is_output:
                break
        return End(socket, path)

    def inputs_of(self, use: Use) -> list[End]:
        node = use.node
        if not node.outputs or (not node.mute and not _only_forwards(node)):
            return [self.follow(socket, use.path) for socket in node.inputs if socket.enabled]
        behind = (_behind(output, use.path) for output in node.outputs)
        return [self.follow(*each) for each in behind if each and not each[0].is_output]

    def upstream(self, uses: Iterable[Use]) -> list[Use]:
        """These nodes and all that they depend on, each after what it depends on."""
        order, seen = [], set()
        stack = [(use, False) for use in uses][::-1]
        while stack:
            use, finished = stack.pop()
            if finished:
                order.append(use)
            elif use not in seen:
                seen.add(use)
                stack.append((use, True))
                stack += [(end.use, False) for end in self.inputs_of(use) if is_linked(end)]
        return order

    def _linked_to(self, socket: Any) -> Any:
        tree = socket.id_data
        if tree not in self._links:
            self._links[tree] = {
                link.to_socket: link.from_socket
                for link in tree.links
                if not link.is_muted
                # A pass may be in the render although its socket is hidden, and it is news if not.
                if (link.is_valid and link.from_socket.enabled) or link.from_node.type == "R_LAYERS"
            }
        return self._links[tree].get(socket)


def is_linked(end: End) -> bool:
    """False too for an output with nothing behind it, such as that of an empty group."""
    return bool(end.socket.is_output) and _behind(end.socket, end.path) != (end.socket, end.path)


def outputs_of(tree: Any) -> list[Use]:
    """The nodes whose inputs the compositor computes."""
    kinds = {"COMPOSITE", "OUTPUT_FILE"} | (set() if bpy.app.background else {"VIEWER"})
    return [
        use
        for use in all_uses(tree)
        if use.node.type in kinds or (not use.path and use.node == _group_output(tree))
        if not any(node.mute for node in (*use.path, use.node))
    ]


def _only_forwards(node: Any) -> bool:
    return node.type in {"REROUTE", "GROUP_INPUT"} or is_plain_group(node)


def _behind(output: Any, path: Path) -> tuple[Any, Path] | None:
    """The input that an output forwards, itself if that is missing, or None if it computes."""
    node = output.node
    if node.mute or node.type == "REROUTE":
        inputs = [link.from_socket for link in node.internal_links if link.to_socket == output]
        return (inputs[0] if inputs else output), path
    if node.type == "GROUP_INPUT" and path:
        far_node, far_path = path[-1], path[:-1]
    elif is_plain_group(node):
        far_node, far_path = _group_output(node.node_tree), (*path, node)
    else:
        return None
    for socket in far_node.inputs if far_node else ():
        if socket.identifier == output.identifier:
            return socket, far_path
    return output, path


def _group_output(tree: Any) -> Any:
    outputs = (node for node in tree.nodes if node.type == "GROUP_OUTPUT")
    return next((node for node in outputs if node.is_active_output), None)
