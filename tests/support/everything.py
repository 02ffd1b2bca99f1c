"""One of each kind of object, modifier, constraint and node that this Blender has. Needs `bpy`."""

from contextlib import suppress

import bpy

from support import drawn_scenes


def kinds_of(struct, name="type"):
    return [each.identifier for each in struct.bl_rna.properties[name].enum_items]


def add_one_of_each():
    ops = bpy.ops.object
    for add in (
        *(ops.metaball_add, ops.pointcloud_random_add, ops.volume_add, ops.speaker_add),
        *(ops.curves_random_add, ops.empty_add, ops.effector_add),
        bpy.ops.surface.primitive_nurbs_surface_sphere_add,
    ):
        add()
    ops.add(type="LATTICE")
    for kind in kinds_of(bpy.types.Light):
        ops.light_add(type=kind)
    for kind in kinds_of(bpy.types.Modifier):
        bpy.ops.mesh.primitive_plane_add(location=(0, 0, 20))
        bpy.context.object.modifiers.new(kind, kind)
    for kind in kinds_of(bpy.types.Constraint):
        ops.empty_add()
        with suppress(TypeError, RuntimeError):
            constraint = bpy.context.object.constraints.new(kind)
            if hasattr(constraint, "target"):
                constraint.target = bpy.data.objects["Cube"]
    bpy.ops.mesh.primitive_cube_add(location=(0, 0, 5))
    bpy.ops.rigidbody.object_add()
    for role in "DOMAIN", "FLOW":
        bpy.ops.mesh.primitive_cube_add(location=(0, 0, 30))
        fluid = bpy.context.object.modifiers.new("Fluid", "FLUID")
        # The module's solver does not run.
        fluid.show_viewport, fluid.show_render, fluid.fluid_type = False, False, role
    bpy.ops.mesh.primitive_cube_add(location=(0, 0, 9))
    thing = bpy.context.object
    thing.data.materials.append(bpy.data.materials["Material"].copy())
    tree = bpy.data.node_groups.new("All", "GeometryNodeTree")
    thing.modifiers.new("All", "NODES").node_group = tree
    for each in tree, thing.active_material.node_tree:
        for name in dir(bpy.types):
            if name.startswith(("ShaderNode", "GeometryNode", "FunctionNode")):
                with suppress(RuntimeError):
                    each.nodes.new(name)
    drawn_scenes.key(thing, "rotation_euler", 0.1, 0)
