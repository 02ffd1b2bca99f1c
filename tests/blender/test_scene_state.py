"""A scene's state follows every edit that Cycles would see, and nothing else."""

import shutil

import bpy
import pytest
from PIL import Image
from support import drawn_scenes, everything, scenes  # noqa: F401 (the edits use them)


@pytest.fixture
def state(quell):
    return lambda: quell("operators.state.walk").digests_of(bpy.context.scene)


@pytest.fixture
def scene(quell, tmp_path):
    """All that the drawn scenes have, and a rig, nodes, a texture, drivers and an NLA strip."""
    left_out = "custom_camera", "camera_moved_by_a_handler", "tile_on_the_pixel_grid"
    scene = drawn_scenes.build({name: name not in left_out for name in drawn_scenes.FEATURES})
    cube = bpy.data.objects["Cube"]
    (tmp_path / "shot").mkdir()
    for number in 1, 2:
        Image.new("RGB", (8, 8), "red").save(tmp_path / f"shot/paint{number}.tga")
    texture = bpy.data.materials["Cube"].node_tree.nodes.new("ShaderNodeTexImage")
    texture.image = bpy.data.images.load(str(tmp_path / "shot/paint1.tga"))
    texture.image.source, texture.image_user.use_auto_refresh = "SEQUENCE", True
    texture.image_user.frame_duration = 2
    add_a_rig(cube)
    add_nodes(bpy.data.objects["Plane"])
    cube.shape_key_add()
    drawn_scenes.key(bpy.data.objects["Plane"].data.vertices[0], "co", 0.1, 2)
    drive(bpy.data.objects["Light"], scene, "frame_current")
    drive(bpy.data.objects["Light"], cube, "location[0]")
    drawn_scenes.key(cube.shape_key_add(name="Smile"), "value", 0.1)
    drawn_scenes.key(
        bpy.data.materials["Cube"].node_tree.nodes["Checker Texture"].inputs["Scale"],
        "default_value",
        0.1,
    )
    cube["brightness"], cube["notes"] = 5.0, "none"
    driver = bpy.data.lights["Light"].driver_add("energy").driver
    target = driver.variables.new().targets[0]
    target.id, target.data_path, driver.expression = cube, '["brightness"]', "var * frame"
    data = cube.animation_data
    data.nla_tracks.new().strips.new("Slide", 0, data.action).action_slot = data.action_slot
    data.action = None
    drawn_scenes.key(scene.cycles, "film_exposure", 0.1)
    bpy.ops.object.text_add()
    bpy.ops.curve.primitive_bezier_circle_add()
    scene.frame_set(1)
    return scene


def add_a_rig(cube):
    bpy.ops.object.armature_add()
    cube.modifiers.new("Rig", "ARMATURE").object = rig = bpy.context.object
    cube.vertex_groups.new(name="Bone").add([0, 1], 0.5, "REPLACE")
    drawn_scenes.key(rig.pose.bones[0], "location", 0.1, 0)
    rig.constraints.new("TRACK_TO").target = bpy.data.objects["Camera_L"]


def add_nodes(floor):
    tree = bpy.data.node_groups.new("Lift", "GeometryNodeTree")
    for way in "INPUT", "OUTPUT":
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    tree.interface.new_socket("Height", socket_type="NodeSocketFloat")
    kinds = "NodeGroupInput", "GeometryNodeSetPosition", "NodeGroupOutput"
    first, move, last = map(tree.nodes.new, kinds)
    tree.links.new(first.outputs[0], move.inputs[0])
    tree.links.new(first.outputs[1], move.inputs["Offset"])
    tree.links.new(move.outputs[0], last.inputs[0])
    floor.modifiers.new("Lift", "NODES").node_group = tree


def curve_of(action):
    return bpy.data.actions[action].layers[0].strips[0].channelbags[0].fcurves[0]


def drive(thing, source, path):
    target = thing.driver_add("location", 2).driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = source.id_type, source, path


def run(line, tmp_path):
    data = bpy.data
    names = {"cube": data.objects["Cube"], "floor": data.objects["Plane"]}
    names |= {"tree": data.materials["Cube"].node_tree, "lift": data.node_groups["Lift"]}
    names |= {"scene": bpy.context.scene, "layer": bpy.context.scene.view_layers[0]}
    exec(line, {**globals(), **names, "data": data, "shot": tmp_path / "shot"})


HEIGHT = (
    "floor.modifiers['Lift'].properties.inputs.Socket_2.value = 1"
    if bpy.app.version >= (5, 2)
    else "floor.modifiers['Lift']['Socket_2'] = 1.0"
)
EDITS = f"""
    data.lights['Light'].color[0] = 0.5
    data.lights['Light'].animation_data.drivers[0].driver.expression = 'var'
    cube['brightness'] = 6.0
    cube.location.z += 1
    cube.hide_render = True
    cube.visible_shadow = False
    cube.cycles.motion_steps = 2
    cube.data.vertices[0].co.x = 3
    cube.data.polygons[0].use_smooth = True
    cube.data.polygons[0].material_index = 1
    cube.data.uv_layers[0].data[0].uv.x = 0.123
    cube.data.color_attributes.new('Paint', 'BYTE_COLOR', 'CORNER')
    cube.data.color_attributes['Paint'].data[0].color[0] = 0.5
    cube.data.use_auto_texspace = False
    cube.data.texspace_size.x = 5
    cube.data.shape_keys.key_blocks['Smile'].data[0].co.z = 2
    cube.vertex_groups[0].add([0], 0.7, 'REPLACE')
    cube.modifiers['Hair'].show_render = False
    cube.particle_systems[0].settings.count = 61
    cube.animation_data.nla_tracks[0].strips[0].scale = 2
    curve_of('CubeAction').keyframe_points[0].co.y = 9
    curve_of('SceneAction').extrapolation = 'LINEAR'
    data.objects['Armature'].pose.bones[0].location.y = 1
    data.objects['Armature'].constraints[0].influence = 0.5
    data.objects['Text'].data.body = 'Other'
    data.curves[0].splines[0].bezier_points[0].co.x = 4
    data.objects['Camera_L'].data.clip_end = 50
    data.collections['Collection'].hide_render = True
    data.images['paint1.tga'].colorspace_settings.name = 'Non-Color'
    Image.new('RGB', (8, 8), 'blue').save(shot / 'paint2.tga')
    (shot / 'paint2.tga').unlink()
    tree.nodes['Principled BSDF'].inputs['Roughness'].default_value = 0.1
    tree.nodes['Principled BSDF'].distribution = 'GGX'
    tree.nodes['Checker Texture'].mute = True
    tree.links.remove(tree.links[-1])
    tree.nodes.new('ShaderNodeValToRGB')
    tree.nodes['Color Ramp'].color_ramp.elements[0].position = 0.2
    lift.nodes['Set Position'].inputs['Selection'].default_value = False
    lift.nodes.new('GeometryNodeMeshCircle')
    lift.nodes['Mesh Circle'].fill_type = 'NGON'
    {HEIGHT}
    floor.material_slots[0].material = data.materials['Cube']
    scene.world.node_tree.nodes['Background'].inputs[1].default_value = 2
    scene.view_layers['Second'].material_override = None
    layer.layer_collection.children[0].exclude = True
    layer.use_pass_z = True
    scene.render.use_simplify = True
    scene.render.frame_map_new = 200
    scene.render.fps = 30
    scene.cycles.seed = 3
    scene.quell.subpixels = 3
    scene.timeline_markers[0].frame = 2
    scene.gravity.z = -1
    cube.animation_data.nla_tracks[0].mute = True
    cube.location.x = 3  # Its track is muted by now.
    cube.show_only_shape_key = True
    cube.active_shape_key_index = 1
    cube.data.uv_layers.new()
    cube.data.uv_layers.active_index = 1
    drive(floor, scene, 'frame_end')
    scene.frame_end = 17
    drive(floor, floor, 'empty_display_size')
    floor.empty_display_size = 3
    cube.name = 'Box'
"""
NO_EDITS = """
    scene.frame_set(2)
    scene.frame_set(5, subframe=0.5)
    scene.frame_start, scene.frame_end, scene.frame_step = 2, 9, 2
    bpy.ops.object.select_all(action='SELECT')
    bpy.context.view_layer.objects.active = cube
    cube.data.vertices[0].select = False
    bpy.ops.object.editmode_toggle()
    bpy.ops.object.editmode_toggle()
    data.objects['Icosphere.001'].modifiers['Dice'].levels = 3
    tree.nodes['Checker Texture'].parent = tree.nodes.new('NodeFrame')
    tree.nodes['Checker Texture'].location.x += 50; tree.nodes.active = tree.nodes[0]
    cube['notes'] = 'An add-on has been here'
    cube.hide_viewport, cube.display_type = True, 'WIRE'
    cube.modifiers['Rig'].show_expanded = False
    data.materials.new('Unused'); data.scenes.new('Other')
    scene.timeline_markers.new('Note', frame=4)
    scene.cursor.location.x = 1
    scenes.compositor(scene)
    scene.view_settings.exposure = 1; scene.keyframe_insert('view_settings.exposure')
    scene.render.filepath, scene.render.image_settings.color_depth = '//other/', '16'
    scene.render.use_stamp = scene.render.use_freestyle = scene.render.use_persistent_data = True
    scene.render.threads_mode, scene.cycles.device, scene.cycles.tile_size = 'FIXED', 'GPU', 64
    scene.quell.strength, scene.quell.temporal, scene.quell.every_render = 0.5, 3, True
    scene.quell.stage, layer.quell.passes, scene.view_layers['Second'].use = 'finish', 'all', False
    scene.sequence_editor_create()
    len(data.images['paint1.tga'].pixels)
"""


def test_each_edit_changes_it(scene, state, tmp_path):
    missed = []
    for line in EDITS.strip().splitlines():
        before = state()
        run(line.strip(), tmp_path)
        missed += [line] * (state() == before)
    assert not missed


def test_nothing_else_does(scene, state, tmp_path):
    found = {}
    for line in NO_EDITS.strip().splitlines():
        before = state()
        run(line.strip(), tmp_path)
        found[line] = [kind for kind, digest in state().items() if digest != before.get(kind)]
    assert not {line: kinds for line, kinds in found.items() if kinds}


def test_it_is_the_same_after_rendering_reopening_moving_and_packing(scene, state, tmp_path):
    bpy.data.images["paint1.tga"].source, scene.cycles.samples = "FILE", 1
    expected = state()
    bpy.ops.render.render()
    assert state() == expected
    scene.frame_set(4)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/a.blend"))
    bpy.ops.file.make_paths_relative()
    bpy.ops.wm.save_mainfile()
    shutil.move(tmp_path / "shot", tmp_path / "elsewhere")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "elsewhere/a.blend"))
    assert state() == expected
    bpy.ops.file.pack_all()
    assert state() == expected


def test_nothing_that_blender_offers_changes_it_by_itself(scene, state, tmp_path):
    everything.add_one_of_each()
    expected = state()
    for frame in 1, 2, 3:
        scene.frame_set(frame)
    assert state() == expected
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot/a.blend"))
    bpy.ops.wm.revert_mainfile()
    assert state() == expected


def test_an_add_on_that_only_some_machines_have_is_no_part_of_it(scene, state, quell):
    expected = state()
    bpy.types.Scene.job_name = bpy.props.StringProperty()
    try:
        quell("operators.state.layout").layout_of.cache_clear()
        scene.job_name = "Finishing"
        assert state() == expected
    finally:
        del bpy.types.Scene.job_name
