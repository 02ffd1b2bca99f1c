"""Small scenes with settings drawn at random, for comparing Quell with Cycles. Needs `bpy`.

A scene is described by a dictionary. A key with a dot is a property's path, and any other is the
name of one of the `FEATURES`. A Blender that lacks a property or a choice goes without it.
"""

import random
from contextlib import suppress
from math import pi

import bpy

from support import renders, scenes

FRAME = 3
ON, OFF = [True], [False]
_LOBES = [
    f"{lobe}_{part}"
    for lobe in ("diffuse", "glossy", "transmission")
    for part in ("direct", "indirect", "color")
]
_LAYER_PASSES = """z vector position normal uv mist object_index material_index ambient_occlusion
    emit environment cryptomatte_object cryptomatte_material cryptomatte_asset"""
_CYCLES_PASSES = "use_pass_volume_direct use_pass_volume_indirect use_pass_shadow_catcher"
_BOUNCES = "max diffuse glossy transmission volume transparent_max"
_PANORAMAS = """EQUIRECTANGULAR EQUIANGULAR_CUBEMAP_FACE MIRRORBALL FISHEYE_EQUIDISTANT
    FISHEYE_EQUISOLID FISHEYE_LENS_POLYNOMIAL CENTRAL_CYLINDRICAL"""

# For each property, the chance that it is changed, and the values to choose from.
SETTINGS = {
    "camera.type": (0.35, ["ORTHO", "PANO"]),
    "camera.panorama_type": (1, _PANORAMAS.split()),
    "camera.sensor_fit": (0.3, ["HORIZONTAL", "VERTICAL"]),
    "camera.sensor_width": (0.2, [24, 50]),
    "camera.sensor_height": (0.2, [18, 36]),
    "camera.lens": (0.4, [20, 35, 70]),
    "camera.ortho_scale": (0.5, [5, 10]),
    "camera.shift_x": (0.2, [-0.2, 0.1]),
    "camera.shift_y": (0.2, [-0.1, 0.2]),
    "camera.clip_start": (0.05, [8]),
    "camera.clip_end": (0.05, [13]),
    "camera.fisheye_fov": (0.5, [1.5, 4]),
    "camera.fisheye_lens": (0.5, [8, 15]),
    "camera.latitude_min": (0.5, [-0.6]),
    "camera.latitude_max": (0.5, [0.6]),
    "camera.longitude_min": (0.4, [-1]),
    "camera.longitude_max": (0.4, [1]),
    **{f"camera.fisheye_polynomial_k{n}": (0.2, [-(0.04**n) / 30]) for n in range(5)},
    **{f"camera.central_cylindrical_range_{axis}_min": (0.5, [-0.7]) for axis in "uv"},
    **{f"camera.central_cylindrical_range_{axis}_max": (0.5, [0.6]) for axis in "uv"},
    "camera.central_cylindrical_radius": (0.3, [2]),
    "dof.use_dof": (0.25, ON),
    "dof.focus_distance": (1, [6, 11]),
    "dof.aperture_fstop": (1, [0.1, 0.3]),
    "dof.aperture_blades": (0.3, [3, 6]),
    "dof.aperture_rotation": (0.3, [0.5]),
    "dof.aperture_ratio": (0.3, [0.5, 2]),
    "stereo.convergence_mode": (0.6, ["PARALLEL", "TOE"]),
    "stereo.pivot": (0.6, ["RIGHT", "CENTER"]),
    "stereo.interocular_distance": (0.8, [0.6]),
    "stereo.convergence_distance": (1, [8, 12]),
    "stereo.use_spherical_stereo": (0.3, ON),
    "stereo.use_pole_merge": (0.3, ON),
    "stereo.pole_merge_angle_from": (0.3, [0.2]),
    "stereo.pole_merge_angle_to": (0.3, [1.4]),
    "render.resolution_x": (0.4, [27, 45]),
    "render.resolution_y": (0.4, [25, 41]),
    "render.resolution_percentage": (0.15, [90, 115]),
    "render.pixel_aspect_x": (0.1, [2]),
    "render.pixel_aspect_y": (0.1, [1.5]),
    "render.frame_map_old": (0.05, [150]),
    "render.frame_map_new": (0.05, [200]),
    "render.film_transparent": (0.35, ON),
    "render.use_motion_blur": (0.5, ON),
    "render.motion_blur_shutter": (0.6, [0.2, 1, 1.5]),
    "render.motion_blur_position": (0.5, ["START", "END"]),
    "render.use_border": (0.15, ON),
    "render.use_crop_to_border": (0.5, ON),
    **{f"render.border_min_{axis}": (0.7, [0.13, 0.2]) for axis in "xy"},
    **{f"render.border_max_{axis}": (0.7, [0.8, 0.93]) for axis in "xy"},
    "render.use_multiview": (0.15, ON),
    "render.use_persistent_data": (0.3, ON),
    "render.use_simplify": (0.15, ON),
    "render.simplify_subdivision_render": (0.5, [0]),
    "cycles.samples": (1, [16, 36, 64, 150]),
    "cycles.use_layer_samples": (0.2, ["BOUNDED", "IGNORE"]),
    "cycles.use_sample_subset": (0.03, ON),
    "cycles.sample_offset": (0.1, [4]),
    "cycles.sample_subset_length": (0.3, [12]),
    "cycles.time_limit": (0.05, [100]),
    "cycles.use_adaptive_sampling": (0.3, ON),
    "cycles.adaptive_threshold": (0.5, [0, 0.02]),
    "cycles.adaptive_min_samples": (0.3, [40]),
    "cycles.sampling_pattern": (0.15, ["TABULATED_SOBOL"]),
    "cycles.scrambling_distance": (0.1, [0.9]),
    "cycles.auto_scrambling_distance": (0.1, ON),
    "cycles.seed": (0.3, [7, 1000]),
    "cycles.use_animated_seed": (0.3, ON),
    "cycles.use_denoising": (0.3, ON),
    "cycles.pixel_filter_type": (0.25, ["GAUSSIAN", "BOX"]),
    "cycles.filter_width": (0.35, [0.01, 0.9, 1, 1.2, 2, 3]),
    "cycles.film_exposure": (0.15, [0.5, 2]),
    "cycles.film_transparent_glass": (0.3, ON),
    "cycles.film_transparent_roughness": (0.3, [0.5]),
    "cycles.rolling_shutter_type": (0.2, ["TOP"]),
    "cycles.rolling_shutter_duration": (0.5, [0, 0.6]),
    "cycles.use_guiding": (0.08, ON),
    "cycles.use_surface_guiding": (0.2, OFF),
    "cycles.use_volume_guiding": (0.2, OFF),
    "cycles.guiding_training_samples": (0.5, [0, 8]),
    "cycles.use_light_tree": (0.2, OFF),
    "cycles.light_sampling_threshold": (0.1, [0, 0.1]),
    **{f"cycles.{kind}_bounces": (0.1, [0, 1]) for kind in _BOUNCES.split()},
    **{f"cycles.min_{kind}_bounces": (0.1, [3]) for kind in ("light", "transparent")},
    **{f"cycles.sample_clamp_{kind}": (0.1, [1]) for kind in ("direct", "indirect")},
    **{f"cycles.caustics_{kind}": (0.1, OFF) for kind in ("reflective", "refractive")},
    "cycles.blur_glossy": (0.1, [0, 5]),
    "cycles.use_fast_gi": (0.1, ON),
    "cycles.fast_gi_method": (0.5, ["ADD"]),
    "cycles.ao_bounces_render": (0.5, [2]),
    "cycles.volume_biased": (0.3, ON),
    "cycles.dicing_rate": (0.5, [2]),
    "cycles.max_subdivisions": (0.3, [2]),
    "cycles.offscreen_dicing_scale": (0.3, [1]),
    "cycles.use_camera_cull": (0.5, ON),
    "cycles.camera_cull_margin": (0.5, [0]),
    "cycles.use_distance_cull": (0.3, ON),
    "cycles.distance_cull_margin": (0.5, [5]),
    "cycles.use_auto_tile": (0.1, OFF),
    "cycles.tile_size": (0.12, [16]),
    "curves.shape": (0.5, ["THICK"]),
    "layer.samples": (0.1, [24]),
    "layer.pass_alpha_threshold": (0.2, [0]),
    "layer.pass_cryptomatte_depth": (0.3, [4, 8]),
    **{f"layer.use_{kind}": (0.03, OFF) for kind in ("solid", "sky", "strand", "volumes")},
    "layer.use_motion_blur": (0.1, OFF),
    **{f"layer.use_pass_{name}": (0.15, ON) for name in (*_LAYER_PASSES.split(), *_LOBES)},
    "layer.use_pass_vector": (0.5, ON),
    **{f"layer_cycles.{name}": (0.1, ON) for name in _CYCLES_PASSES.split()},
    "layer_cycles.denoising_store_passes": (0.3, ON),
    "layer_cycles.denoising_store_motion_passes": (0.5, ON),
    "layer_cycles.denoising_pass_follow_reflections": (0.1, OFF),
    "layer_cycles.denoising_pass_use_albedo_roughness_weighting": (0.1, OFF),
    "quell.subpixels": (0.25, [2, 3, 4]),
    "quell.passes": (0.3, ["all"]),
}
FEATURES = {}
"""By name: the chance of it, the function that adds it, and the properties that this sets."""


def owners(scene):
    """What the first word of a path stands for."""
    camera, layer = scene.camera.data, scene.view_layers[0]
    return {
        **{"camera": camera, "dof": camera.dof, "stereo": camera.stereo, "render": scene.render},
        **{"cycles": scene.cycles, "curves": scene.cycles_curves, "quell": scene.quell},
        **{"layer": layer, "layer_cycles": layer.cycles},
    }


def draw(seed):
    """Each entry has a generator of its own, so that a new one leaves the others as they were."""
    choices = SETTINGS | {name: (chance, ON) for name, (chance, *_) in FEATURES.items()}
    drawn = {}
    for name, (chance, values) in choices.items():
        generator = random.Random(f"{seed} {name}")
        if generator.random() < chance:
            drawn[name] = generator.choice(values)
    return drawn


def build(description):
    scene = _chequered_scene()
    for path, value in description.items():
        owner, _, name = path.partition(".")
        if name and hasattr(owners(scene)[owner], name):
            with suppress(TypeError):
                setattr(owners(scene)[owner], name, value)
    for name, (_, add, _) in FEATURES.items():
        if description.get(name):
            add(scene)
    scene.frame_set(FRAME)
    return scene


def _chequered_scene():
    """Everything glows in checks a few pixels wide, so there is much detail and little noise."""
    scene = scenes.fresh_scene(40, 30)
    scene.cycles.samples, scene.quell.quality, scene.quell.prefilter = 64, "fast", "fast"
    scene.quell.passes = "beauty"
    if bpy.app.version[:2] in ((5, 0), (5, 1)):  # These cannot save parts with a pixel aspect.
        scene.render.image_settings.use_exr_interleave = True
    for index, (name, scale) in enumerate((("Cube", 1.9), ("Plane", 9.3)), 1):
        thing = bpy.data.objects[name]
        thing.data.materials.clear()
        thing.data.materials.append(_checks(name, scale))
        thing.pass_index = thing.active_material.pass_index = index
    nodes, links = scene.world.node_tree.nodes, scene.world.node_tree.links
    sky = nodes.new("ShaderNodeTexChecker")
    sky.inputs["Scale"].default_value, sky.inputs["Color1"].default_value = 2.3, (0.3, 0.4, 0.5, 1)
    links.new(sky.outputs["Color"], nodes["Background"].inputs["Color"])
    scene.world.cycles.sampling_method, scene.world.cycles.sample_map_resolution = "MANUAL", 16
    return scene


def _material(name):
    material = bpy.data.materials["Material"].copy()
    material.name = name
    return material, material.node_tree.nodes["Principled BSDF"].inputs


def _checks(name, scale):
    material, surface = _material(name)
    checks = material.node_tree.nodes.new("ShaderNodeTexChecker")
    checks.inputs["Scale"].default_value, surface["Emission Strength"].default_value = scale, 0.6
    for socket in "Base Color", "Emission Color":
        material.node_tree.links.new(checks.outputs["Color"], surface[socket])
    material.cycles.emission_sampling = "NONE"
    return material


def _ball(location, material):
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=2, location=location)
    bpy.context.object.data.materials.append(material)
    return bpy.context.object


def key(owner, name, change, index=-1):
    """Have a value change by so much in each frame."""
    value = getattr(owner, name) if index < 0 else getattr(owner, name)[index]
    for step in -3, 3:
        if index < 0:
            setattr(owner, name, value + step * change)
        else:
            getattr(owner, name)[index] = value + step * change
        owner.keyframe_insert(name, index=index, frame=FRAME + step)


def _feature(chance, sets=""):
    def register(add):
        FEATURES[add.__name__] = chance, add, sets.split()
        return add

    return register


@_feature(0.35)
def travel(scene):
    key(scene.camera, "location", 0.5, 1)


@_feature(0.2)
def pan(scene):
    key(scene.camera, "rotation_euler", 0.04, 2)


@_feature(0.25)
def zoom(scene):
    key(scene.camera.data, "lens", scene.camera.data.lens / 8)
    key(scene.camera.data, "ortho_scale", 0.5)


@_feature(0.05)
def keyed_sensor(scene):
    key(scene.camera.data, "sensor_width", 4)


@_feature(0.15)
def keyed_shift(scene):
    key(scene.camera.data, "shift_x", 0.04)


@_feature(0.15)
def focus_pull(scene):
    key(scene.camera.data.dof, "focus_distance", 1.5)


@_feature(0.1, "dof.focus_object dof.focus_subtarget")
def focus_on_the_cube(scene):
    scene.camera.data.dof.focus_object = bpy.data.objects["Cube"]


@_feature(0.1)
def camera_on_a_rig(scene):
    scene.camera.parent = bpy.data.objects.new("Rig", None)
    scene.collection.objects.link(scene.camera.parent)
    key(scene.camera.parent, "rotation_euler", 0.08, 2)


@_feature(0.06)
def camera_moved_by_a_handler(scene):
    camera = scene.camera

    def move(scene, *_):
        camera.delta_location.x = (scene.frame_float - FRAME) / 2

    bpy.app.handlers.frame_change_pre.append(move)  # It goes with the file.


@_feature(0.2)
def more_motion_steps(scene):
    scene.camera.cycles.motion_steps = 3


@_feature(0.15, "render.motion_blur_shutter_curve")
def opening_shutter(scene):
    curve = scene.render.motion_blur_shutter_curve
    curve.curves[0].points[0].location.y = 0
    curve.update()


@_feature(0.04, "camera.custom_mode camera.custom_shader camera.custom_bytecode")
def custom_camera(scene):
    from cycles import osl

    camera, text = scene.camera.data, bpy.data.texts.new("camera.osl")
    text.write(
        "shader camera(output point position = 0, output vector direction = 0,"
        " output color throughput = 1) {"
        " point at = camera_shader_raster_position() - 0.5;"
        " direction = normalize(vector(at.x, at.y * 0.75, 1)); }"
    )
    camera.type, camera.custom_shader = "CUSTOM", text
    osl.update_custom_camera_shader(camera, lambda *_: None)


@_feature(0.4)
def moving_cube(scene):
    key(bpy.data.objects["Cube"], "location", 0.6, 0)


@_feature(0.2)
def swelling_ball(scene):
    ball = _ball((1, 2, 0), _checks("Ball", 2.1))
    key(ball.modifiers.new("Swell", "DISPLACE"), "strength", 0.5)


@_feature(0.1, "cycles.feature_set cycles.dicing_camera")
def adaptive_subdivision(scene):
    ball = _ball((-1, -2, 0), _checks("Diced", 2.1))
    modifier = ball.modifiers.new("Dice", "SUBSURF")
    if bpy.app.version < (5, 0):
        scene.cycles.feature_set, ball.cycles.use_adaptive_subdivision = "EXPERIMENTAL", True
    else:
        modifier.use_adaptive_subdivision = True
    scene.cycles.dicing_camera = scene.camera if scene.cycles.dicing_rate > 1 else None


@_feature(0.12)
def glass(scene):
    material, surface = _material("Glass")
    surface["Transmission Weight"].default_value, surface["Roughness"].default_value = 1, 0
    _ball((2, -1.5, 0), material).cycles.use_camera_cull = True


@_feature(0.1)
def veil(scene):
    material, surface = _material("Veil")
    surface["Alpha"].default_value = 0.4
    _ball((2.5, -0.5, 1.5), material).cycles.use_distance_cull = True


@_feature(0.08)
def smoke(scene):
    material, _ = _material("Smoke")
    nodes, links = material.node_tree.nodes, material.node_tree.links
    links.clear()
    volume = nodes.new("ShaderNodeVolumeScatter").outputs[0]
    links.new(volume, nodes["Material Output"].inputs["Volume"])
    _ball((0, -2, 1), material)


@_feature(0.06)
def hair(scene):
    settings = bpy.data.objects["Cube"].modifiers.new("Hair", "PARTICLE_SYSTEM")
    settings = settings.particle_system.settings
    settings.type, settings.count, settings.hair_length = "HAIR", 60, 1
    settings.radius_scale = 0.1


@_feature(0.1)
def holdout(scene):
    _ball((1.5, 0.5, 1), _checks("Holdout", 2)).is_holdout = True


@_feature(0.1)
def shadow_catcher(scene):
    """Under three lamps, of which the cube hides one from much of the floor."""
    floor, lamp = bpy.data.objects["Plane"], bpy.data.objects["Light"]
    floor.is_shadow_catcher, floor.active_material = True, bpy.data.materials["Material"]
    lamp.data.shadow_soft_size, lamp.data.energy = 0.1, 300
    for place in (-2, 2, 0.5), (-3, -4, 4):
        scene.collection.objects.link(other := lamp.copy())
        other.location = place


@_feature(0.04)
def tile_on_the_pixel_grid(scene):
    """Seen from above on transparent film, the cube's edges fall between pixels."""
    render, camera = scene.render, scene.camera
    render.resolution_x = render.resolution_y = 32
    render.resolution_percentage, render.film_transparent = 100, True
    camera.data.type, camera.data.ortho_scale = "ORTHO", 4
    camera.location, camera.rotation_euler = (0, 0, 10), (0, 0, pi / 2)
    bpy.data.objects["Plane"].hide_render = True


@_feature(0.03)
def window_coordinates(scene):
    tree = bpy.data.materials["Plane"].node_tree
    window = tree.nodes.new("ShaderNodeTexCoord").outputs["Window"]
    tree.links.new(window, tree.nodes["Checker Texture"].inputs["Vector"])


@_feature(0.06)
def camera_projection(scene):
    floor, tree = bpy.data.objects["Plane"], bpy.data.materials["Plane"].node_tree
    floor.modifiers.new("Project", "UV_PROJECT").projectors[0].object = scene.camera
    places = tree.nodes.new("ShaderNodeTexCoord").outputs["UV"]
    tree.links.new(places, tree.nodes["Checker Texture"].inputs["Vector"])


@_feature(0.1)
def ball_that_follows_the_active_camera(scene):
    tree = bpy.data.node_groups.new("Follow", "GeometryNodeTree")
    for way in "INPUT", "OUTPUT":
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    kinds = "GeometryNodeInputActiveCamera", "GeometryNodeObjectInfo", "GeometryNodeSetPosition"
    camera, place, move = map(tree.nodes.new, kinds)
    tree.links.new(camera.outputs[0], place.inputs["Object"])
    tree.links.new(place.outputs["Location"], move.inputs["Offset"])
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], move.inputs[0])
    tree.links.new(move.outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    _ball((-6, 6, -4), _checks("Follower", 2)).modifiers.new("Follow", "NODES").node_group = tree


@_feature(0.15, "layer.lightgroups")
def light_groups(scene):
    for name, owner in ("key", bpy.data.objects["Light"]), ("sky", scene.world):
        owner.lightgroup = scene.view_layers[0].lightgroups.add(name=name).name


@_feature(0.15, "layer.aovs")
def aovs(scene):
    tree = bpy.data.materials["Cube"].node_tree
    for kind in "COLOR", "VALUE":
        aov, output = scene.view_layers[0].aovs.add(), tree.nodes.new("ShaderNodeOutputAOV")
        aov.name, aov.type, output.aov_name = f"Own {kind}", kind, f"Own {kind}"
        tree.links.new(tree.nodes["Checker Texture"].outputs[0], output.inputs[kind.title()])


@_feature(0.1, "layer.material_override layer.world_override layer.layer_collection")
def second_layer(scene):
    layer = scene.view_layers.new("Second")
    layer.material_override, layer.world_override = _checks("Override", 4.1), scene.world.copy()
    layer.layer_collection.children[0].holdout = scene.render.film_transparent
    layer.use_pass_vector = True


@_feature(0.08, "render.views render.stereo_views render.views_format")
def two_cameras(scene):
    scene.render.use_multiview, scene.render.views_format = True, "MULTIVIEW"
    scene.camera.name, other = "Camera_L", scene.camera.copy()
    other.name, other.data = "Camera_R", other.data.copy()
    other.delta_location.z = 1
    scene.collection.objects.link(other)


@_feature(0.1)
def cut_at_the_frame(scene):
    renders.add_cut(scene, FRAME)
    scene.timeline_markers["Second"].camera.delta_location.x = 1


@_feature(0.06)
def cut_after_the_frame(scene):
    renders.add_cut(scene, FRAME + 1)
    scene.timeline_markers[-1].camera.delta_location.y = 1
