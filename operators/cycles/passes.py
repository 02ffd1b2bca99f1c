"""Which passes a Cycles render has while Quell is enabled."""

from typing import Any

# `_bpy.data` is the same as `bpy.data`, but is not hidden while an add-on registers.
import _bpy  # type: ignore[import-not-found]
import bpy

from ..settings.scene import is_wanted
from .contents import animated_paths, first_in_render
from .engine import Method

GUIDES = "Denoising Albedo", "Denoising Normal"
NOISY = "Noisy Image"
NOISY_CATCHER = "Noisy Shadow Catcher"
DIFFUSE_DIRECT = "Diffuse Direct" if bpy.app.version >= (5, 0) else "DiffDir"
_LOBE_COLORS = {"diffuse": "DiffCol", "glossy": "GlossCol", "transmission": "TransCol"}
# From this many samples on, denoising direct light separately takes little time beside tracing.
_SAMPLES_FOR_DIRECT_LIGHT = 32


class _Recorder:
    """Stands in for the engine, to learn which passes Cycles and other add-ons ask for."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self.passes: dict[str, tuple[str, str]] = {}

    def register_pass(
        self, scene: Any, view_layer: Any, name: str, channels: int, chanid: str, type: str
    ) -> None:
        self.passes[name] = chanid, type

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)


def declare_passes(
    method: Method, engine: Any, scene: Any, view_layer: Any, rendering: bool, by_the_render: bool
) -> None:
    """Register the passes that Cycles asks for, and those that Quell adds.

    Blender calls this both for a new Render Result and for a Render Layers node's sockets.
    `rendering` says that a frame is under way, and `by_the_render` that this is its thread.
    """
    # During an undo there is no window manager, and asking for its jobs would crash.
    previewing = _bpy.data.window_managers and bpy.app.is_job_running("RENDER_PREVIEW")  # type: ignore[func-returns-value]
    # Check only in a render or preview, as a file being opened has no scenes in `data` yet either.
    if (previewing or rendering) and not is_in_file(scene):
        return method(engine, scene, view_layer)
    recorder = _Recorder(engine)
    method(recorder, scene, view_layer)
    passes = recorder.passes
    # Cycles fills any pass whose name it knows, whatever the view layer's settings say.
    passes |= {"Denoising Albedo": ("RGB", "COLOR"), "Denoising Normal": ("XYZ", "VECTOR")}
    for name in backplate_passes(scene, view_layer):
        passes[name] = "RGB", "COLOR"
    if is_denoised(scene, view_layer):
        if scene.quell.temporal and not has_motion_blur(scene, view_layer):
            passes["Vector"] = "XYZW", "VECTOR"
        # These get no sockets, which would go black whenever the sampling no longer needs them.
        if rendering and (by_the_render or bpy.app.version >= (5, 0)):
            passes |= subpixel_passes(scene, view_layer)
        passes[NOISY] = "RGBA", "COLOR"
        if "Shadow Catcher" in passes:
            passes[NOISY_CATCHER] = "RGB", "COLOR"
        if rendering and _noisy_passes_can_wait(scene, by_the_render):
            del passes[NOISY]
            passes.pop(NOISY_CATCHER, None)
    for name, (channels, kind) in passes.items():
        engine.register_pass(scene, view_layer, name, len(channels), channels, kind)
    return None


def is_denoised(scene: Any, view_layer: Any) -> bool:
    """Whether Every Render denoises this view layer."""
    return bool(scene.quell.enabled and is_wanted(view_layer))


def subpixel_passes(scene: Any, view_layer: Any) -> dict[str, tuple[str, str]]:
    """Return the extra passes that denoising subpixels needs. Saved frames never have them."""
    passes: dict[str, tuple[str, str]] = {}
    if scene.quell.subpixels == 1:
        return passes
    if scene.cycles.use_adaptive_sampling and not view_layer.cycles.pass_debug_sample_count:
        passes["Debug Sample Count"] = "X", "VALUE"
    if wants_direct_light(scene, view_layer):
        passes |= dict.fromkeys(unrequested_passes(view_layer), ("RGB", "COLOR"))
    # Cycles divides Direct and Indirect by their Color, and only the product can be filtered.
    for lobe, short_name in _LOBE_COLORS.items():
        direct, indirect, color = (
            getattr(view_layer, f"use_pass_{lobe}_{part}")
            for part in ("direct", "indirect", "color")
        )
        direct = direct or (lobe == "diffuse" and DIFFUSE_DIRECT in passes)
        if (direct or indirect) and not color:
            name = f"{lobe.title()} Color" if bpy.app.version >= (5, 0) else short_name
            passes[name] = "RGB", "COLOR"
    return passes


def unrequested_passes(view_layer: Any) -> list[str]:
    """List the light passes that the layer does not ask for, but that Quell may add."""
    return [] if view_layer.use_pass_diffuse_direct else [DIFFUSE_DIRECT]


def wants_direct_light(scene: Any, view_layer: Any) -> bool:
    """Whether to denoise direct light separately.

    Not with Temporal, which denoises the blended frames again and so would lose the gain.
    """
    has_samples = layer_samples(scene, view_layer) >= _SAMPLES_FOR_DIRECT_LIGHT
    return has_samples and not scene.quell.temporal


def layer_samples(scene: Any, layer: Any) -> int:
    """Return the layer's samples per pixel, as Cycles works them out from the settings."""
    use, samples = scene.cycles.use_layer_samples, scene.cycles.samples
    if use == "IGNORE" or not layer.samples:
        return int(samples)
    return int(min(layer.samples, samples) if use == "BOUNDED" else layer.samples)


def backplate_passes(scene: Any, view_layer: Any) -> list[str]:
    """List the extra passes needed to separate the world from a shadow catcher's shadows on it."""
    if scene.render.film_transparent or view_layer.cycles.use_pass_shadow_catcher:
        return []
    if not shadow_catcher(scene, view_layer):
        return []
    world = "Environment" if bpy.app.version >= (5, 0) else "Env"
    return ["Shadow Catcher", *([] if view_layer.use_pass_environment else [world])]


def shadow_catcher(scene: Any, view_layer: Any) -> Any:
    """Return a shadow catcher that the layer may show, or None."""
    # For a light, `is_shadow_catcher` means that it is in the photograph already. An armature
    # renders nothing, and has too many F-curves to search whenever a panel is drawn.
    catchers = (
        each
        for each in _bpy.data.objects
        if each.type not in ("LIGHT", "ARMATURE")
        and (each.is_shadow_catcher or "is_shadow_catcher" in animated_paths(each))
    )
    return first_in_render(catchers, scene, view_layer)


def has_motion_blur(scene: Any, view_layer: Any) -> bool:
    return bool(scene.render.use_motion_blur and view_layer.use_motion_blur)


def is_in_file(scene: Any) -> bool:
    """Whether the scene is in the file, unlike those Blender makes for previews and Freestyle."""
    return scene.original in _bpy.data.scenes[:]


def refresh_sockets() -> None:
    """Update the Render Layers sockets in the file that is already open when Quell is enabled."""
    for scene in _bpy.data.scenes:
        for view_layer in scene.view_layers:
            view_layer.update_render_passes()


def _noisy_passes_can_wait(scene: Any, by_the_render: bool) -> bool:
    """Whether the noisy passes can be left undeclared, for Quell to add once the layer is traced.

    Cycles fills them only by running its own denoiser. But Blender 5 asks for the sockets again as
    a render starts, in a way that looks the same, and a linked socket has to stay.
    """
    import _cycles  # type: ignore[import-not-found]

    if bpy.app.version < (5, 0) or not _cycles.with_openimagedenoise:
        return by_the_render
    return not any(
        link.from_socket.name in (NOISY, NOISY_CATCHER)
        and getattr(link.from_node, "scene", None) == scene.original
        for tree in _bpy.data.node_groups
        if tree.type == "COMPOSITING"
        for link in tree.links
    )
