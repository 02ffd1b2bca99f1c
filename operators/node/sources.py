"""What a node's input is, as plain values: equal sources have equal pixels."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ..cycles.history import LayerRender, history
from .image_files import FilePass, file_pass, is_cropped
from .links import Instance, Links, Origin, is_linked

# These nodes move a picture without resampling it, and a slot would lose its position.
_MOVERS = {"TRANSLATE", "ROTATE", "TRANSFORM", "STABILIZE2D"}
_TIMED = {"TIME", "SCENE_TIME", "MASK", "MOVIECLIP", "TRACKPOS", "PLANETRACKDEFORM", "KEYINGSCREEN"}


@dataclass(frozen=True)
class RenderPass:
    scene: str
    layer: str
    view: str
    output: str
    """The identifier of the Render Layers node's output."""
    render: LayerRender | None
    """The layer's latest render, or None until it has been rendered."""

    @property
    def name(self) -> str:
        return "Combined" if self.output in {"Image", "Alpha"} else self.output

    @property
    def has_pixels(self) -> bool:
        """Whether the render has this pass or, before the first render, the layer is in use."""
        if self.render:
            return self.name in self.render.passes
        layer = bpy.data.scenes[self.scene].view_layers.get(self.layer)
        return bool(layer and layer.use)


@dataclass(frozen=True)
class Computed:
    """An input that other nodes compute. Getting its pixels takes a composite of its own."""

    nodes: tuple[str, ...]
    """The names of the effect and the group nodes around the node, then its own."""
    output: str
    view: str
    passes: tuple[RenderPass, ...]
    digest: str


Source = RenderPass | FilePass | Computed


def source_of(links: Links, origin: Origin, scene: Any, view: str) -> Source | None:
    """Return the source of the picture at an origin, or None if no picture arrives."""
    if not is_linked(origin) or (origin.is_effect_input and not origin.is_render):
        return None
    node, output = origin.socket.node, origin.socket.identifier
    if node.type in {"RGB", "VALUE"} or (node.type == "IMAGE" and not node.image):
        return None
    if node.type == "R_LAYERS" or (origin.is_render and origin.socket.type == "RGBA"):
        return _render_pass(origin, scene, view)
    if node.type == "IMAGE" and (found := file_pass(node, output, scene.frame_current)):
        return found
    return _computed(links, origin, scene, view)


def passes_in(source: Source | None) -> tuple[RenderPass, ...]:
    return (source,) if isinstance(source, RenderPass) else getattr(source, "passes", ())


def _render_pass(origin: Origin, scene: Any, view: str) -> RenderPass | None:
    node = origin.socket.node
    if origin.is_render:
        layer, output = scene.view_layers[0].name, "Image"
    elif node.type == "R_LAYERS" and node.scene:
        scene, layer, output = node.scene, node.layer, origin.socket.identifier
    else:
        return None
    if _has_freestyle(scene, scene.view_layers.get(layer), output):
        raise QuellError(
            "Freestyle draws into its input too late for Quell. Turn on As Render Pass in the "
            "view layer's Freestyle settings, and add the lines after denoising."
        )
    return RenderPass(scene.name, layer, view, output, history().slot(scene).layers.get(layer))


def _has_freestyle(scene: Any, layer: Any, output: str) -> bool:
    if not (layer and layer.use_freestyle and scene.render.use_freestyle):
        return False
    apart = layer.freestyle_settings.as_render_pass
    return output in ({"Freestyle"} if apart else {"Image", "Alpha"})


def _computed(links: Links, origin: Origin, scene: Any, view: str) -> Computed:
    state: list[object] = [history().frames_begun]
    origins = [origin]
    for each in links.upstream([origin.instance]):
        node, inputs = each.node, links.inputs_of(each)
        _check_computable(each, scene.frame_current)
        origins += inputs
        state += [each.names, node.mute, *_settings(node), *map(_link_or_value, inputs)]
        if node.type in _TIMED or (node.type == "IMAGE" and _is_animated(node.image)):
            state.append(scene.frame_current)
    found = (_render_pass(each, scene, view) for each in origins if is_linked(each))
    passes = dict.fromkeys(each for each in found if each and each.has_pixels)
    digest = hashlib.sha256(repr(state).encode()).hexdigest()
    return Computed(origin.instance.names, origin.socket.identifier, view, tuple(passes), digest)


def value_of(origin: Origin) -> Any:
    """Return the value of a socket that no node computes."""
    if origin.is_effect_input:
        return getattr(origin.path[0].setting(origin.socket.identifier), "value", None)
    return getattr(origin.socket, "default_value", None)


def _check_computable(instance: Instance, frame: int) -> None:
    node = instance.node
    if node.mute:
        return
    if node.type in _MOVERS:
        raise QuellError(f"Its input is moved by '{node.name}'. Denoise before moving the picture.")
    if node.type == "CRYPTOMATTE_V2" and node.source == "RENDER":
        raise QuellError(
            f"Its input depends on the render's Cryptomatte in '{node.name}'. "
            "Denoise before masking, or link the matte to Strength."
        )
    if node.type != "IMAGE" or not node.image:
        return
    if node.image.is_dirty and not bpy.app.background:
        raise QuellError(f"The image '{node.image.name}' has unsaved changes. Save or pack it.")
    if is_cropped(node, frame):
        raise QuellError(
            f"The image '{node.image.name}' is cropped or has overscan. "
            "Link it directly, in the working colour space."
        )


def _is_animated(image: Any) -> bool:
    return image is not None and image.source in {"SEQUENCE", "MOVIE"}


def _link_or_value(origin: Origin) -> object:
    if origin.socket.is_output and (origin.is_render or not origin.is_effect_input):
        return origin.instance.names, origin.socket.identifier
    return _plain(value_of(origin))


def _settings(struct: Any, depth: int = 4) -> Iterator[object]:
    """Yield the values of a node's own properties, down to the points of its curves."""
    shared = bpy.types.Node.bl_rna.properties
    for name, about in struct.bl_rna.properties.items():
        # Blender warns when asked for the layer or the view of an image that has none.
        if name in shared or not getattr(struct, f"has_{name}s", True):
            continue
        value = getattr(struct, name)
        if about.type not in {"POINTER", "COLLECTION"} or isinstance(value, bpy.types.ID | None):
            yield _plain(value)
        elif depth:
            for each in value if about.type == "COLLECTION" else [value]:
                yield from _settings(each, depth - 1)


def _plain(value: Any) -> object:
    if isinstance(value, bpy.types.ID):
        return value.name_full, getattr(value, "filepath", "")
    return value if isinstance(value, str | int | float | None) else tuple(value)
