"""What a Cycles render should look like once Quell has denoised it. Needs `bpy`."""

from contextlib import contextmanager, suppress

import bpy
import numpy as np

from denoise_core import denoise
from denoise_core.files.passes import read_passes
from support import scenes

LAYER = ("ViewLayer", "")


def render(scene, folder):
    """Render a still, and give its passes."""
    bpy.ops.render.render()
    return result(scene, folder)


def result(scene, folder):
    if not scene.render.use_multiview:
        return scenes.saved_render(scene, folder / "result.exr")
    with suppress(RuntimeError):  # Blender reports a failure, but writes a file for each view.
        scenes.saved_render(scene, folder / "result.exr")
    return {
        (layer, view): passes
        for view in "LR"
        for (layer, _), passes in read_passes(folder / f"result_{view}.exr").items()
    }


def denoised(passes, scene, color="Combined", **options):
    """The Python interface's picture of noisy passes, with the scene's settings."""
    options = {"quality": scene.quell.quality, "prefilter": scene.quell.prefilter} | options
    return denoise(passes[color], passes["Denoising Albedo"], passes["Denoising Normal"], **options)


@contextmanager
def handling(event, handler):
    handlers = getattr(bpy.app.handlers, event)
    handlers.append(handler)
    try:
        yield
    finally:
        handlers.remove(handler)


def assert_same(ours, expected, names=None):
    for name in expected if names is None else names:
        np.testing.assert_array_equal(ours[name], expected[name], err_msg=name)


def add_second_layer(scene):
    """It has the floor and the cube's shadow, under another material."""
    layer = scene.view_layers.new("Second.Layer")
    layer.material_override = bpy.data.materials.new("Red")
    layer.material_override.diffuse_color = 1, 0, 0, 1
    layer.samples = 2


def use_stereo(scene):
    scene.render.use_multiview = True
    scene.render.image_settings.views_format = "INDIVIDUAL"


def use_tiles(scene):
    scene.cycles.tile_size = 32


def use_border(scene):
    render = scene.render
    render.use_border = True
    render.border_min_x, render.border_max_x = 0.13, 0.9
    render.border_min_y, render.border_max_y = 0.3, 0.77


def use_cropped_border(scene):
    use_border(scene)
    scene.render.use_crop_to_border = True
    scene.render.resolution_percentage = 130


def use_transparent_film(scene):
    scene.render.film_transparent = True


def use_persistent_data(scene):
    scene.render.use_persistent_data = True


def use_shadow_catcher(scene):
    scene.render.film_transparent = True
    bpy.data.objects["Plane"].is_shadow_catcher = True


def use_cycles_denoiser(scene):
    scene.cycles.use_denoising = True


def use_everything(scene):
    for change in (add_second_layer, use_stereo, use_tiles, use_persistent_data):
        change(scene)
    use_shadow_catcher(scene)


SETUPS = (
    add_second_layer,
    use_stereo,
    use_tiles,
    use_border,
    use_cropped_border,
    use_transparent_film,
    use_persistent_data,
    use_shadow_catcher,
    use_cycles_denoiser,
    use_everything,
)


def traced_window(scene):
    """Where `use_border` puts pixels in a picture that is not cropped."""
    padded = scene.render.use_border and not scene.render.use_crop_to_border
    return np.s_[14:36, 8:57] if padded else np.s_[:, :]


def add_pencil_stroke(scene):
    scene.view_layers[0].use_pass_z = True
    bpy.ops.object.grease_pencil_add(type="MONKEY", location=(1.5, -1.5, 1), radius=2)


def use_light_passes(scene):
    """Two light groups, and the passes that make up the picture of a scene without glass."""
    layer = scene.view_layers[0]
    for name in "key", "sky":
        layer.lightgroups.add(name=name)
    bpy.data.objects["Light"].lightgroup, scene.world.lightgroup = "key", "sky"
    for lobe in "diffuse", "glossy":
        for part in "direct", "indirect", "color":
            setattr(layer, f"use_pass_{lobe}_{part}", True)
    layer.use_pass_emit = layer.use_pass_environment = layer.use_pass_z = True


def use_panorama(scene):
    camera = scene.camera.data
    camera.type, camera.panorama_type = "PANO", "EQUIRECTANGULAR"
    scene.camera.location = 2, -2, 0.5
    bpy.data.objects["Plane"].scale *= 10


def animate(scene, last_frame):
    """The cube slides by about two pixels a frame."""
    cube = bpy.data.objects["Cube"]
    cube.driver_add("location", 1).driver.expression = "frame / 4"
    scene.frame_start, scene.frame_end = 1, last_frame


def add_cut(scene, frame):
    """From this frame on another camera takes over."""
    other = scene.camera.copy()
    scene.collection.objects.link(other)
    other.location.z += 1
    scene.timeline_markers.new("First", frame=1).camera = scene.camera
    scene.timeline_markers.new("Second", frame=frame).camera = other


def frames_in(folder):
    """The passes of the first layer in each saved frame, by frame number. None for stereo."""
    saved = {int(path.stem[-4:]): read_passes(path) for path in folder.glob("frame_*.exr")}
    return {number: layers.get(LAYER) for number, layers in saved.items()}


def settings_of(scene):
    """Every plain setting that Quell changes for a while, and those beside it."""
    render = scene.render
    groups = [scene, scene.cycles, render, render.image_settings, render.ffmpeg, *render.views]
    groups += [render.image_settings.linear_colorspace_settings, *scene.view_layers]
    groups += [layer.cycles for layer in scene.view_layers]
    return [
        {
            each.identifier: str(getattr(group, each.identifier))
            for each in group.bl_rna.properties
            if each.type not in ("POINTER", "COLLECTION")
            and not getattr(each, "is_deprecated", False)
        }
        for group in groups
    ]
