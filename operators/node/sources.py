"""What a node's input is, as plain values: equal sources have equal pixels."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from . import editions
from .image_files import FilePass, file_pass, is_cropped
from .tracing import End, Tracer, Use, is_linked

# These place a picture without resampling it, and its place would be lost on the way to a slot.
_MOVERS = {"TRANSLATE", "ROTATE", "TRANSFORM", "STABILIZE2D"}
_TIMED = {"TIME", "SCENE_TIME", "MASK", "MOVIECLIP", "TRACKPOS", "PLANETRACKDEFORM", "KEYINGSCREEN"}


@dataclass(frozen=True)
class RenderPass:
    scene: str
    layer: str
    view: str
    output: str
    """The socket of the Render Layers node."""
    edition: editions.Edition | None
    """None until the layer has been rendered."""

    @property
    def is_absent(self) -> bool:
        return self.edition is not None and self.output in self.edition.absent


@dataclass(frozen=True)
class Computed:
    """Anything else. It takes a composite of its own."""

    nodes: tuple[str, ...]
    """The names of the group nodes around the node, then its own."""
    output: str
    view: str
    passes: tuple[RenderPass, ...]
    digest: str


Source = RenderPass | FilePass | Computed


def source_of(tracer: Tracer, end: End, scene: Any, view: str) -> Source | None:
    """None where no picture arrives."""
    if not is_linked(end):
        return None
    node, output = end.socket.node, end.socket.identifier
    if node.type in {"RGB", "VALUE"} or (node.type == "IMAGE" and not node.image):
        return None
    if node.type == "R_LAYERS":
        return _render_pass(end.socket, view)
    if node.type == "IMAGE" and (found := file_pass(node, output, scene.frame_current)):
        return found
    return _computed(tracer, end, scene, view)


def _render_pass(output: Any, view: str) -> RenderPass | None:
    node = output.node
    if node.scene is None:
        return None
    if _has_freestyle(node, output.identifier):
        raise QuellError(
            "Freestyle draws into its input too late for Quell. Turn on As Render Pass in the "
            "view layer's Freestyle settings, and add the lines after denoising."
        )
    layer = node.scene.name, node.layer
    return RenderPass(*layer, view, output.identifier, editions.of_layer(*layer))


def _has_freestyle(node: Any, output: str) -> bool:
    layer = node.scene.view_layers.get(node.layer)
    if not (layer and layer.use_freestyle and node.scene.render.use_freestyle):
        return False
    apart = layer.freestyle_settings.as_render_pass
    return output in ({"Freestyle"} if apart else {"Image", "Alpha"})


def passes_in(source: Source | None) -> tuple[RenderPass, ...]:
    return (source,) if isinstance(source, RenderPass) else getattr(source, "passes", ())


def _computed(tracer: Tracer, end: End, scene: Any, view: str) -> Computed:
    state: list[object] = [editions.of_frame()]
    ends = [end]
    for use in tracer.upstream([end.use]):
        _check_computable(use, scene.frame_current)
        inputs = tracer.inputs_of(use)
        ends += inputs
        state += [use.names, use.node.mute, *_settings(use.node), *map(_link_or_value, inputs)]
        if use.node.type in _TIMED or (use.node.type == "IMAGE" and _is_animated(use.node.image)):
            state.append(scene.frame_current)
    rendered = [each.socket for each in filter(is_linked, ends) if each.use.node.type == "R_LAYERS"]
    found = (_render_pass(output, view) for output in rendered)
    passes = dict.fromkeys(each for each in found if each and has_pixels(each))
    digest = hashlib.sha256(repr(state).encode()).hexdigest()
    return Computed(end.use.names, end.socket.identifier, view, tuple(passes), digest)


def has_pixels(source: RenderPass) -> bool:
    """A layer that is switched off and was never rendered is black, and will stay so."""
    layer = bpy.data.scenes[source.scene].view_layers.get(source.layer)
    return not source.is_absent and bool(source.edition or (layer and layer.use))


def _check_computable(use: Use, frame: int) -> None:
    node = use.node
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


def _link_or_value(end: End) -> object:
    if end.socket.is_output:
        return end.use.names, end.socket.identifier
    return _plain(getattr(end.socket, "default_value", None))


def _settings(struct: Any, depth: int = 4) -> Iterator[object]:
    """The values of a node's own properties, down to the points of its curves."""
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
