"""The properties that are no part of a scene's state. Any that is not named here counts.

Each pattern is the name of a type or of one of its bases, a dot, and the name of a property.
"""

import re
from typing import Any

_APPLIED_IN_FINISHING = """
    Scene.node_tree Scene.use_nodes Scene.compositing_node_group Scene.compositor_*
    Scene.view_settings Scene.display_settings Scene.use_stamp_note Scene.grease_pencil_settings
    RenderSettings.image_settings RenderSettings.ppm_* RenderSettings.dither_intensity
    RenderSettings.*stamp* RenderSettings.metadata_input RenderSettings.*composit*
    RenderSettings.line_thickness* *.*freestyle* *.lineart* *.line_color *.line_priority"""
_OF_THE_JOB = """
    Scene.sequence* Scene.audio_* Scene.use_audio* Scene.frame_start Scene.frame_end
    Scene.frame_step RenderSettings.ffmpeg RenderSettings.filepath RenderSettings.use_placeholder
    RenderSettings.use_overwrite RenderSettings.use_file_extension RenderSettings.save_output
    RenderSettings.use_render_cache RenderSettings.*sequencer* RenderSettings.use_single_layer
    SceneRenderView.file_suffix ViewLayer.use CyclesRenderSettings.*denois*
    CyclesRenderLayerSettings.use_denoising"""
_OF_THE_MACHINE = """
    RenderSettings.threads* RenderSettings.use_persistent_data RenderSettings.use_lock_interface
    CyclesRenderSettings.device CyclesRenderSettings.debug_* CyclesRenderSettings.*tile*"""
_OF_THE_WINDOW = """
    *.select *.select_* *.active *.active_index *.show_expanded *.is_active *.*preview* *.lock_*
    *.hide_select *.hide_viewport *.show_viewport *.show_in_editmode *.show_on_cage *.use_pin_*
    *.color_tag *.motion_path *.animation_visualization *.annotation *.grease_pencil *.description
    *.active_*_index *.display *.display_* *.*eevee *.asset_data *.exporters *.use_fake_user
    Scene.tool_settings Scene.cursor Scene.keying_sets* Scene.transform_orientation_slots
    Scene.safe_areas Scene.hydra Scene.sync_mode Scene.show_* Scene.time_jump_* Scene.*playback*
    Scene.timeline_markers ViewLayer.active_* RenderSettings.bake* RenderSettings.use_bake_*
    RenderSettings.simplify_subdivision RenderSettings.simplify_child_particles
    CyclesRenderSettings.bake_type Object.show_name Object.show_axis Object.show_wire
    Object.show_bounds Object.show_in_front Object.show_all_edges Object.show_texture_space
    Object.empty_* Object.active_material Object.active_shape_key Object.use_mesh_mirror_*
    Camera.show_* Camera.passepartout_alpha Camera.background_images Camera.composition_*
    Material.texture_paint_* Material.paint_* Mesh.remesh_* Mesh.use_remesh_* Mesh.use_paint_*
    Mesh.use_mirror_* Armature.show_* Armature.collections* Bone.collections *Bone.hide *Bone.color
    PoseBone.custom_shape* Node.location* Node.width Node.height Node.hide Node.label Node.parent
    Node.color Node.use_custom_color Node.show_* Node.bl_* Node.panel_states NodeTree.bl_*
    NodeTree.view_center NodeTreeInterface.active NodeSocket.hide* NodeSocket.show_*
    NodeSocket.pin_gizmo NodeSocket.bl_* NodeSocket.link_limit NodeSocket.enabled FCurve.hide
    FCurve.lock FCurve.color* FCurve.group Keyframe.type BezierSplinePoint.hide SplinePoint.hide
    Text.current_* Text.select_end_* Text.filepath Image.render_slots NodesModifier.panels
    Modifier.open_*_panel Modifier.levels Modifier.sculpt_levels Modifier.viewport_*
    RenderSettings.simplify_gpencil*"""
# Properties that follow from others, from the current frame, or from what has been evaluated.
_DERIVED = """
    *.rna_type ID.original ID.library* ID.override_library ID.tag ID.use_extra_user
    ID.is_runtime_data ID.animation_data Scene.objects Scene.frame_current Scene.frame_subframe
    Scene.frame_float Scene.camera ViewLayer.objects ViewLayer.depsgraph Collection.all_objects
    Object.matrix_world Object.matrix_local Object.matrix_basis Object.dimensions PoseBone.matrix*
    PoseBone.child PoseBone.bone Bone.children Armature.edit_bones Camera.angle* *.texspace_*
    Node.internal_links NodeSocket.node NodeSocket.type NodeSocket.name ShapeKey.points
    ImageUser.frame_current Image.pixels Image.resolution Image.file_format Image.filepath*
    Image.packed_file* Volume.grids CacheFile.object_paths FCurve.is_valid Driver.is_valid
    NodeLink.is_valid Constraint.is_valid AOV.is_valid NlaStrip.strip_time NlaStrip.influence
    NlaStrip.frame_*_ui NlaStrip.frame_*_raw *.action *.action_slot *.action_suitable_slots
    AnimData.drivers AnimData.last_slot_identifier ParticleSystem.*particles PointCache.point_caches
    NodesModifier.node_warnings NodesModifierBake.data_blocks FluidDomainSettings.*cache_bak*
    FluidDomainSettings.cache_frame_pause_* FluidDomainSettings.cache_*_format
    FluidDomainSettings.openvdb_* ClothModifier.solver_result UDIMTile.label
    Mesh.vertices Mesh.edges Mesh.loop* Mesh.polygons Mesh.*_normals Mesh.uv_layer*
    Mesh.vertex_colors Curves.curves Curves.points Curves.normals Curves.position_data
    PointCloud.points ParticleSettings.trail_count Node.paired_output
    *.attributes *.color_attributes"""
# Read-only properties are taken to be derived, except these, which store data.
_STORED = """
    *.type *.identifier *.is_baked *.is_bound *.is_bind NodeLink.multi_input_sort_id Bone.*_local
    Bone.use_connect MovieReconstructedCamera.* MovieTrackingTrack.bundle"""


def _matcher(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.replace(".", r"\.").replace("*", r"\w*").split()))


_FINISHING, _FOLLOWS, _COUNTS_ANYWAY = map(_matcher, (_APPLIED_IN_FINISHING, _DERIVED, _STORED))
_NEVER = _matcher(_OF_THE_JOB + _OF_THE_MACHINE + _OF_THE_WINDOW + _DERIVED)


def counted_properties(kind: Any, *, in_finishing: bool = False) -> list[Any]:
    """List a struct type's properties that belong to the state, or to what finishing applies."""
    lineage = _lineage(kind)

    def counts(each: Any) -> bool:
        name = each.identifier
        if getattr(each, "is_deprecated", False) or _is_in(_NEVER, lineage, name):
            return False
        if each.is_readonly and each.type not in ("POINTER", "COLLECTION"):
            return not in_finishing and _is_in(_COUNTS_ANYWAY, lineage, name)
        # Skip add-ons' properties, as machines differ in their add-ons. They are class attributes.
        is_of_an_add_on = each.is_runtime and hasattr(kind, name) and not name.startswith("cycles")
        return not is_of_an_add_on and _is_in(_FINISHING, lineage, name) == in_finishing

    return list(filter(counts, kind.bl_rna.properties))


def is_derived(struct: Any, name: str) -> bool:
    """Whether a property is no plain setting, but follows from the frame or from others."""
    each = struct.bl_rna.properties.get(name)
    if each is None or each.is_readonly or each.type in ("POINTER", "COLLECTION"):
        return True
    return _is_in(_FOLLOWS, _lineage(type(struct)), name)


def _lineage(kind: Any) -> list[str]:
    return [each.__name__ for each in kind.__mro__ if hasattr(each, "bl_rna")]


def _is_in(matcher: re.Pattern[str], lineage: list[str], name: str) -> bool:
    return any(matcher.fullmatch(f"{each}.{name}") for each in lineage)
