"""Computed inputs: a trimmed copy of the scene composites them into files, and traces no ray."""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ...denoise_core.monitor import Monitor
from ..cycles.compositor import HAS_EFFECTS, Effect, all_trees, effects_of, set_tree
from ..cycles.helper_render import render_helper, temporaries
from . import slots
from .links import is_plain_group
from .slots import NodeImage
from .sources import Computed, RenderPass

_REMOVED = {"R_LAYERS", "COMPOSITE", "VIEWER", "OUTPUT_FILE"}


def prepare(
    scene: Any,
    wanted: Sequence[Computed],
    passes: Mapping[RenderPass, NodeImage],
    folder: Path,
    preview: bool,
) -> Callable[[Monitor], list[NodeImage]]:
    """Set up compositing the wanted inputs, and return a function that gives their pixels.

    Call this on the main thread, and the function on any. With a window, a second render would
    disturb the first and the render slots, so another Blender process does the compositing.
    """
    if not wanted:
        return lambda monitor: []
    outputs = [folder / f"input {index}" for index in range(len(wanted))]
    blend = None if bpy.app.background else folder / "inputs.blend"
    with _trimmed_copy(scene, wanted[0].view, passes, folder, preview) as copy:
        (tree,) = all_trees(copy)
        for source, output in zip(wanted, outputs, strict=True):
            _save_to(tree, _tap(tree, source.nodes[not HAS_EFFECTS :], source.output), output)
        if blend:
            bpy.data.libraries.write(str(blend), {copy}, path_remap="ABSOLUTE")
        else:
            render_helper(copy)
        command = [bpy.app.binary_path, "-b", "--factory-startup", str(blend), "-S", copy.name]

    def finish(monitor: Monitor) -> list[NodeImage]:
        if blend:
            _run([*command, "--python-expr", "import bpy; bpy.ops.render.render()"], monitor)
        return [_read(output) for output in outputs]

    return finish


@contextmanager
def _trimmed_copy(
    scene: Any, view: str, passes: Mapping[RenderPass, NodeImage], folder: Path, preview: bool
) -> Iterator[Any]:
    with temporaries() as temporary:

        def trim(tree: Any) -> None:
            for node in list(tree.nodes):
                if is_plain_group(node):
                    node.node_tree = temporary(node.node_tree.copy())
                    trim(node.node_tree)
                elif node.type == "R_LAYERS":
                    # In the scene's copy, a node that read the scene now reads the copy.
                    owner = scene if node.scene == copy else node.scene
                    _replace_layers(node, images[owner and owner.name, node.layer])
                elif node.type in _REMOVED or getattr(node, "source", "") == "RENDER":
                    tree.nodes.remove(node)

        images: dict[object, dict[str, Any]] = defaultdict(dict)
        for index, (source, picture) in enumerate(passes.items()):
            path = folder / f"pass {index}.exr"
            slots.write(path, picture)
            image = temporary(bpy.data.images.load(str(path)))
            slots.keep_as_stored(image)
            images[source.scene, source.layer][source.output] = image
        copy = temporary(scene.copy())
        _empty(copy)
        if view:
            for each in copy.render.views:
                each.use = each.name == view
        if HAS_EFFECTS:
            tree = temporary(bpy.data.node_groups.new("Effects", "CompositorNodeTree"))
            _chain(tree, effects_of(scene, preview=preview))
            copy.compositor_effects.clear()
            set_tree(copy, tree)
        elif bpy.app.version >= (5, 0):
            set_tree(copy, temporary(copy.compositing_node_group.copy()))
        (tree,) = all_trees(copy)
        trim(tree)
        for link in [link for link in tree.links if link.to_node.type == "GROUP_OUTPUT"]:
            tree.links.remove(link)
        yield copy


def _chain(tree: Any, effects: Sequence[Effect]) -> None:
    """Rebuild the stack of effects as group nodes in one tree, fed by a Render Layers node."""
    layers = tree.nodes.new("CompositorNodeRLayers")
    layers.scene = scene = effects[0].scene
    layers.layer, result = scene.view_layers[0].name, layers.outputs["Image"]
    for effect in effects:
        node = tree.nodes.new("CompositorNodeGroup")
        node.name, node.node_tree = effect.name, effect.node_tree
        for socket in node.inputs[1:]:
            if hasattr(setting := effect.setting(socket.identifier), "value"):
                socket.default_value = setting.value
        if node.inputs and result:
            tree.links.new(result, node.inputs[0])
        elif node.inputs and node.inputs[0].type == "RGBA":
            node.inputs[0].default_value = (0, 0, 0, 0)
        result = next(iter(node.outputs), None)


def _empty(scene: Any) -> None:
    scene.render.use_compositing = True
    scene.sequence_editor_clear()
    for members in (scene.collection.children, scene.collection.objects):
        for member in list(members):
            members.unlink(member)


def _replace_layers(node: Any, images: Mapping[str, Any]) -> None:
    """Put Image nodes in the place of a Render Layers node, which would start a render."""
    tree = node.id_data
    for output in node.outputs:
        if output.identifier in images and output.enabled and not node.mute:
            stand_in = tree.nodes.new("CompositorNodeImage")
            stand_in.image = images[output.identifier]
            for socket in [link.to_socket for link in output.links if not link.is_muted]:
                tree.links.new(stand_in.outputs["Image"], socket)
    tree.nodes.remove(node)


def _tap(tree: Any, names: Sequence[str], output: str) -> Any:
    """Return an output in this tree with the value of one that may lie deep in its groups.

    Each group on the way gets an extra output.
    """
    node = tree.nodes[names[0]]
    if len(names) > 1:
        group = node.node_tree
        inner = _tap(group, names[1:], output)
        added = group.interface.new_socket("Tap", in_out="OUTPUT", socket_type="NodeSocketColor")
        output = added.identifier
        ends = [each for each in group.nodes if each.type == "GROUP_OUTPUT"]
        for end in ends or [group.nodes.new("NodeGroupOutput")]:
            group.links.new(inner, _socket(end.inputs, output))
    return _socket(node.outputs, output)


def _socket(sockets: Any, identifier: str) -> Any:
    return next(socket for socket in sockets if socket.identifier == identifier)


def _save_to(tree: Any, output: Any, folder: Path) -> None:
    node = tree.nodes.new("CompositorNodeOutputFile")
    if bpy.app.version >= (5, 0):
        node.directory, node.format.media_type = str(folder), "IMAGE"
        node.file_output_items.new("RGBA", "Image")
    else:
        node.base_path = str(folder)
    node.format.file_format = "OPEN_EXR"
    node.format.color_mode = "RGBA"
    node.save_as_render = False
    node.format.color_depth, node.format.exr_codec = "32", "NONE"
    node.format.views_format, node.format.color_management = "INDIVIDUAL", "FOLLOW_SCENE"
    # A Switch converts the value to a colour. A number or a vector would be saved as such.
    as_color = tree.nodes.new("CompositorNodeSwitch")
    tree.links.new(output, as_color.inputs["Off"])
    tree.links.new(as_color.outputs[0], node.inputs[0])


def _run(command: list[str], monitor: Monitor) -> None:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                try:
                    process.wait(0.05)
                    return
                except subprocess.TimeoutExpired:
                    monitor.progress(0)
        finally:
            process.kill()


def _read(folder: Path) -> NodeImage:
    for path in folder.glob("*.exr"):
        return slots.read(path)
    raise QuellError("Blender could not composite its input. Link a pass to it directly.")
