"""Every setting is either drawn in the comparison with Cycles, or known not to matter there.

When a new Blender fails this, add its settings to `support/drawn_scenes.py` or to the list below.
"""

from fnmatch import fnmatch

import bpy
from support import drawn_scenes

# By the reason why tracing in subpixels cannot change what they do.
CANNOT_MATTER = {
    "Only the window shows or uses it": """
        *.name camera.show_* camera.passepartout_alpha camera.display_size camera.lens_unit
        camera.background_images camera.composition_guide_color render.preview_pixel_size
        render.use_lock_interface render.sequencer_gl_preview render.use_compositor_frames_cache
        render.simplify_subdivision render.simplify_child_particles render.simplify_volumes
        render.use_simplify_normals render.simplify_gpencil* cycles.*preview* cycles.ao_bounces
        cycles.texture_limit cycles.texture_resolution layer.active_* layer.depsgraph""",
    "It is another way to write one that is drawn": """
        camera.angle camera.angle_x camera.angle_y camera.animation_data camera.dof camera.stereo
        camera.custom_filepath camera.custom_bytecode_hash layer.cycles layer.objects""",
    "Cycles does not read it": """
        render.filter_size render.hair_type render.hair_subdiv render.use_high_quality_normals
        render.anisotropic_filter layer.eevee layer.use_ao layer.use_pass_shadow
        layer.use_pass_subsurface_* layer.use_pass_cryptomatte_accurate layer.use_pass_combined""",
    "It is for baking": "render.*bake* cycles.bake_type",
    "It applies after Cycles is done": """
        render.image_settings render.ffmpeg render.ppm_* render.dither_intensity render.filepath
        render.use_placeholder render.use_overwrite render.use_file_extension render.save_output
        render.use_render_cache render.*stamp* render.metadata_input render.compositor_*
        render.use_compositing render.use_sequencer* render.line_thickness* *.*freestyle*
        layer.*grease_pencil""",
    "It decides whether Cycles renders the layer at all": """
        render.engine render.use_single_layer layer.use layer.quell""",
    "Quell takes the place of Cycles' denoiser": """
        cycles.denoiser cycles.denoising_* layer_cycles.use_denoising""",
    "Each ray meets the same scene, whatever the trace": """
        render.fps render.fps_base render.simplify_child_particles_render render.*texture_cache
        cycles.texture_limit_render cycles.texture_resolution_render cycles.shading_system
        cycles.volume_step_rate cycles.volume_max_steps curves.subdivisions camera.cycles_custom""",
    "It changes the speed, not the picture": "render.threads* cycles.device cycles.debug_*",
    "Blender offers it only for debugging Cycles": """
        cycles.direct_light_sampling_type cycles.use_deterministic_guiding cycles.guiding_*_type
        cycles.*_guiding_probability cycles.use_guiding_* cycles.guiding_roughness_threshold
        layer_cycles.use_pass_volume_scatter layer_cycles.use_pass_volume_transmit
        layer_cycles.use_pass_volume_majorant cycles.use_pixel_jitter""",
    "The pass tells of the tracing itself, not of the scene": """
        layer_cycles.pass_debug_sample_count layer_cycles.pass_render_time""",
}


def uncounted(scene):
    patterns = [*drawn_scenes.SETTINGS, *" ".join(CANNOT_MATTER.values()).split()]
    patterns += [path for *_, sets in drawn_scenes.FEATURES.values() for path in sets]
    paths = (
        f"{word}.{each.identifier}"
        for word, owner in drawn_scenes.owners(scene).items()
        for each in owner.bl_rna.properties
        if word != "quell"
        and each.identifier not in bpy.types.ID.bl_rna.properties
        and (not each.is_readonly or each.type in ("POINTER", "COLLECTION"))
    )
    return [path for path in paths if not any(fnmatch(path, each) for each in patterns)]


def test_every_setting_is_drawn_or_cannot_matter(scene):
    assert uncounted(scene) == []


def test_a_setting_that_a_new_blender_adds_is_noticed(scene):
    bpy.types.Camera.tilt = bpy.props.FloatProperty()
    try:
        assert uncounted(scene) == ["camera.tilt"]
    finally:
        del bpy.types.Camera.tilt
