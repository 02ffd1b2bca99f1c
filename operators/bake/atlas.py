"""Where an image lies on the scene's meshes, and whether it was baked."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...denoise_core.filter.arrays import Array
from ...denoise_core.filter.regions import Indices, Mask, spread
from .raster import island_numbers, rasterize

# An object that covers more than this share of another's texels was not baked along with it.
_OVERLAP = 0.1
# Since 5.3, Blender bakes every texel that a face touches.
_CONSERVATIVE = bpy.app.version >= (5, 3)


@dataclass(frozen=True, eq=False)
class Layout:
    """The faces of one mesh that show the image."""

    vertices: Indices
    uvs: Array
    normals: Array
    triangles: Indices
    """Count x 3 indices into the other arrays, which have an entry for each face corner."""


def texture_nodes(scene: Any, image: Any) -> dict[Any, dict[int, Any]]:
    """Find the nodes that hold the image, by mesh object (selected first) and material slot."""
    found: dict[Any, dict[int, Any]] = {}
    meshes = [each for each in scene.objects if each.type == "MESH" and each.data.uv_layers]
    for mesh in sorted(meshes, key=lambda each: not each.select_get()):
        for index, slot in enumerate(mesh.material_slots):
            tree = slot.material and slot.material.node_tree
            for node in _nodes_in(tree) if tree else ():
                if node.type == "TEX_IMAGE" and node.image == image:
                    found.setdefault(mesh, {})[index] = node
    return found


def is_bake_target(image: Any, nodes: dict[Any, dict[int, Any]]) -> bool:
    """Whether the image looks like a bake's target: generated in Blender, or in an unlinked node.

    Artists leave that node unlinked so that the image is not baked into itself.
    """
    every = [node for slots in nodes.values() for node in slots.values()]
    unlinked = any(not any(output.is_linked for output in node.outputs) for node in every)
    return bool(every) and (image.source == "GENERATED" or unlinked)


def layout_of(mesh_object: Any, nodes: dict[int, Any], depsgraph: Any) -> Layout:
    """Read the faces that show the image, with modifiers applied as they are for the bake."""
    evaluated = mesh_object.evaluated_get(depsgraph)
    mesh = evaluated.to_mesh()  # In Edit Mode, `data` has no UVs.
    layer = mesh.uv_layers.get(_uv_map(next(iter(nodes.values())))) or mesh.uv_layers.active

    def read(items: Any, name: str, width: int, kind: type) -> Any:
        values: Any = np.empty((len(items), width), kind)
        items.foreach_get(name, values.ravel())
        return values

    triangles = read(mesh.loop_triangles, "loops", 3, np.int32)
    materials = read(mesh.loop_triangles, "material_index", 1, np.int32)[:, 0]
    shown = np.isin(materials.clip(0, len(mesh_object.material_slots) - 1), list(nodes))
    layout = Layout(
        read(mesh.loops, "vertex_index", 1, np.int32)[:, 0],
        read(layer.uv, "vector", 2, np.float32) if layer else np.zeros((len(mesh.loops), 2)),
        read(mesh.corner_normals, "vector", 3, np.float32),
        triangles[shown],
    )
    evaluated.to_mesh_clear()
    return layout


def island_labels(layouts: list[Layout], height: int, width: int) -> tuple[Indices, list[Layout]]:
    """Label each texel with the number of its UV island, or 0. Also return the layouts used.

    A layout that overlaps earlier ones too much is left out.
    """
    labels, count, drawn = np.zeros((height, width), np.intp), 0, []
    for layout in (each for each in layouts if len(each.triangles)):
        numbers = island_numbers(layout.vertices, layout.uvs, layout.triangles) + count
        own = rasterize(
            layout.uvs[layout.triangles], numbers, height, width, conservative=_CONSERVATIVE
        )
        taken = own > 0
        if np.count_nonzero(labels[taken]) <= _OVERLAP * np.count_nonzero(taken):
            labels[taken], count = own[taken], numbers.max()
            drawn.append(layout)
    return labels, drawn


def blank_texels(pixels: Array, outside: Mask) -> Mask:
    """Find the texels in `outside` that the bake never wrote: those of its commonest colour."""
    rest = pixels[outside]
    if not len(rest):
        return outside
    colors, counts = np.unique(rest[:: len(rest) // 4096 + 1], axis=0, return_counts=True)
    return outside & (pixels == colors[counts.argmax()]).all(axis=2)


def looks_baked(pixels: Array, labels: Indices, margin: int) -> bool:
    """Whether the image is blank beyond the margin, as a bake is and a photograph is not."""
    beyond = ~spread(labels > 0, margin)
    return bool(beyond.any() and blank_texels(pixels, beyond).sum() > 0.95 * beyond.sum())


def _nodes_in(tree: Any) -> list[Any]:
    groups = [node.node_tree for node in tree.nodes if node.type == "GROUP" and node.node_tree]
    return [*tree.nodes, *(node for group in groups for node in _nodes_in(group))]


def _uv_map(node: Any) -> str:
    """Return the name of the UV map linked to the node, or "" if a bake uses the active one."""
    links = node.inputs["Vector"].links
    return str(getattr(links[0].from_node, "uv_map", "")) if links else ""
