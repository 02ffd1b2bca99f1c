"""Helpers that build scenes in Blender."""

from typing import Any

import bpy
import mathutils
import numpy as np

Triple = tuple[float, float, float]
WHITE = (1.0, 1.0, 1.0)


def new_scene(sky: Triple, bounces: int = 3) -> Any:
    """An empty Cycles scene under a plain sky, set up to be cheap to trace."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene: Any = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.cycles.max_bounces = bounces
    scene.cycles.use_adaptive_sampling = scene.cycles.use_light_tree = False
    scene.cycles.caustics_reflective = False
    scene.world = bpy.data.worlds.new("Sky")
    _nodes(scene.world)["Background"].inputs["Color"].default_value = (*sky, 1)
    preferences: Any = bpy.context.preferences
    preferences.edit.keyframe_new_interpolation_type = "LINEAR"
    return scene


def _nodes(owner: Any) -> Any:
    if owner.node_tree is None:
        owner.use_nodes = True
    return owner.node_tree.nodes


def material(shader: str, color: Triple, output: str = "Surface", **inputs: float) -> Any:
    """Create a material with one shader node, such as "BsdfDiffuse", and set its inputs."""
    made: Any = bpy.data.materials.new(shader)
    nodes = _nodes(made)
    nodes.remove(nodes["Principled BSDF"])
    node = nodes.new(f"ShaderNode{shader}")
    node.name = "Shader"
    node.inputs[0].default_value = (*color, 1)
    for name, value in inputs.items():
        node.inputs[name].default_value = value
    made.node_tree.links.new(node.outputs[0], nodes["Material Output"].inputs[output])
    return made


def matte(color: Triple) -> Any:
    return material("BsdfDiffuse", color)


def paint(color: Triple, roughness: float = 0.3) -> Any:
    return material("BsdfPrincipled", color, Roughness=roughness)


def metal(color: Triple, roughness: float) -> Any:
    return material("BsdfAnisotropic", color, Roughness=roughness)


def glass(color: Triple, roughness: float = 0.0) -> Any:
    return material("BsdfGlass", color, Roughness=roughness)


def patterned(base: Any, pattern: str, other: Triple, scale: float) -> Any:
    """Add a "Checker" or "Brick" pattern of a second colour to a material, and return it."""
    nodes, links = base.node_tree.nodes, base.node_tree.links
    texture, color = nodes.new(f"ShaderNodeTex{pattern}"), nodes["Shader"].inputs[0]
    texture.inputs["Color1"].default_value = color.default_value
    texture.inputs["Color2"].default_value = (*other, 1)
    texture.inputs["Scale"].default_value = scale
    links.new(nodes.new("ShaderNodeTexCoord").outputs["UV"], texture.inputs["Vector"])
    links.new(texture.outputs["Color"], color)
    return base


def shape(kind: str, at: Triple, size: float | Triple, surface: Any, rotation: float = 0.0) -> Any:
    """Add a mesh primitive, such as "cube" or "monkey", rotated by `rotation` radians about Z."""
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(location=at, rotation=(0, 0, rotation))
    made: Any = bpy.context.object
    made.scale = size if isinstance(size, tuple) else (size,) * 3
    made.data.materials.append(surface)
    if kind not in ("cube", "plane"):
        made.data.shade_smooth()
        made.data.set_sharp_from_angle(angle=1.1)
    return made


def scatter(corners: Any, surface: Any) -> Any:
    """Add a mesh of loose faces, from an array of faces x corners x 3."""
    mesh = bpy.data.meshes.new("Faces")
    faces = np.arange(corners[..., 0].size).reshape(corners.shape[:2])
    mesh.from_pydata(corners.reshape(-1, 3).tolist(), [], faces.tolist())
    mesh.materials.append(surface)
    return _place(mesh, (0, 0, 0))


def hair(strands: Any, radius: float, surface: Any) -> Any:
    """Add hair curves, from an array of strands x points x 3."""
    curves: Any = bpy.data.hair_curves.new("Hair")
    curves.add_curves([strands.shape[1]] * len(strands))
    curves.points.foreach_set("position", strands.ravel())
    radii = curves.attributes.new("radius", "FLOAT", "POINT")
    radii.data.foreach_set("value", np.full(len(curves.points), radius))
    curves.materials.append(surface)
    return _place(curves, (0, 0, 0))


def light(
    kind: str, at: Triple, power: float, color: Triple, group: str, target: Triple = (0, 0, 0)
) -> Any:
    """Add a light in a light group of its own."""
    lamp: Any = bpy.data.lights.new(group, kind)  # type: ignore[arg-type]
    lamp.energy, lamp.color, lamp.shadow_soft_size = power, color, 0.15
    made = _place(lamp, at)
    aim(made, at, target)
    made.lightgroup = group
    layer: Any = bpy.context.view_layer
    layer.lightgroups.add(name=group)
    return made


def camera(at: Triple, target: Triple, lens: float = 35, f_stop: float | None = None) -> Any:
    optics: Any = bpy.data.cameras.new("Camera")
    optics.lens = lens
    if f_stop:
        optics.dof.use_dof, optics.dof.aperture_fstop = True, f_stop
        optics.dof.focus_distance = float(np.linalg.norm(np.subtract(at, target)))
    made = _place(optics, at)
    aim(made, at, target)
    scene: Any = bpy.context.scene
    scene.camera = made
    return made


def aim(thing: Any, at: Triple, target: Triple) -> None:
    thing.location = at
    direction = mathutils.Vector(target) - mathutils.Vector(at)
    thing.rotation_euler = direction.to_track_quat("-Z", "Y").to_euler()


def animate(thing: Any, attribute: str, values: dict[int, Any]) -> None:
    """Keyframe an attribute. `values` maps frame numbers to values."""
    for frame, value in values.items():
        setattr(thing, attribute, value)
        thing.keyframe_insert(attribute, frame=frame)


def fly(thing: Any, stations: dict[int, tuple[Triple, Triple]]) -> None:
    """Keyframe a camera. `stations` maps frame numbers to its location and target."""
    for frame, (at, target) in stations.items():
        aim(thing, at, target)
        for attribute in ("location", "rotation_euler"):
            thing.keyframe_insert(attribute, frame=frame)


def _place(data: Any, at: Triple) -> Any:
    made: Any = bpy.data.objects.new(data.name, data)
    made.location = at
    collection: Any = bpy.context.collection
    collection.objects.link(made)
    return made
