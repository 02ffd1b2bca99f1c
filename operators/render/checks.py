"""Settings that will spoil the result, known before a ray is traced."""

from collections.abc import Iterator
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ...denoise_core.monitor import REGION_WARNING
from ..cycles.compositor import running_nodes
from ..settings.options import layer_passes
from ..settings.scene import is_wanted
from .scale import obstacle
from .simulations import unbaked

NEWEST_TESTED = (5, 3)

# If either of these is off, Blender 5.2 and later leave metal out of the albedo.
_GUIDE_OPTIONS = {
    "denoising_pass_follow_reflections": "Follow Reflections",
    "denoising_pass_use_albedo_roughness_weighting": "Albedo Roughness Weighting",
}


def notices(scene: Any) -> Iterator[str]:
    """Yield all the warnings that the panel shows."""
    if bpy.app.version[:2] > NEWEST_TESTED:
        yield (
            "Quell has not been tested in Blender {}.{}. ".format(*bpy.app.version)
            + "Check the result, and look for an update."
        )
    for layer in scene.view_layers:
        if layer.use and layer.quell.enabled and not is_wanted(layer):
            yield f'"{layer.name}" is left alone, since its Denoising is off under Filter.'
    if scene.quell.enabled and scene.quell.temporal and (reason := unbaked(scene)):
        yield reason
    yield from setting_warnings(scene)
    yield from fixed_seed(scene)
    yield from _unknown_passes(scene)


def setting_warnings(scene: Any) -> Iterator[str]:
    """Yield warnings of settings that harm the result, for both the panel and a render."""
    for layer in _layers(scene):
        for name, label in _GUIDE_OPTIONS.items():
            if not getattr(layer.cycles, name, True):
                yield (
                    f'Turn on {label} under Denoising Data in "{layer.name}". Without it the '
                    "albedo of metal is black, and it loses detail."
                )
    if scene.quell.enabled and (scale := scene.quell.subpixels) > 1:
        for reason in dict.fromkeys(obstacle(scene, layer, scale) for layer in _layers(scene)):
            if reason:
                yield f"{reason}, so frames are denoised without subpixels."
    if scene.quell.enabled and scene.render.use_border and bpy.app.background:
        yield REGION_WARNING
    if scene.quell.enabled and any(map(_denoises_the_image, running_nodes(scene))):
        yield "A Denoise node in the compositor denoises the picture a second time. Mute it."


def fixed_seed(scene: Any) -> Iterator[str]:
    """Warn of a fixed seed in frames that are saved for temporal denoising later.

    Every Render needs no animated seed, since it gives each frame other samples itself.
    """
    if scene.quell.temporal and not (scene.quell.enabled or scene.cycles.use_animated_seed):
        yield (
            "The seed is fixed, so these frames gain nothing from temporal denoising afterwards. "
            "Turn on Use Animated Seed, or Every Render."
        )


def _layers(scene: Any) -> list[Any]:
    return [layer for layer in scene.view_layers if layer.use and is_wanted(layer)]


def _denoises_the_image(node: Any) -> bool:
    if node.type != "DENOISE" or not node.outputs[0].is_linked:
        return False
    sources = (link.from_socket for link in node.inputs["Image"].links)
    return any(each.node.type == "R_LAYERS" and each.name == "Image" for each in sources)


def _unknown_passes(scene: Any) -> Iterator[str]:
    """Warn of a chosen pass that no layer has, which would fail the frame once it is traced."""
    try:
        named = {name: each for name, each in layer_passes(scene).items() if type(each) is tuple}
        if not named:
            return
        from cycles.engine import list_render_passes  # type: ignore[import-not-found]

        from ...denoise_core.passes.selection import select
        from ..cycles.noisy import buffers_of

        layers: Any = {
            layer.name: {"": {name: None for name, *_ in list_render_passes(scene, layer)}}
            for layer in scene.view_layers
            if layer.use
        }
        for layer in named.keys() & layers.keys():
            select(buffers_of(layers, layer)[0], named[layer])
    except QuellError as error:
        yield str(error)
