"""Quell's notes on the renders in the Render Result, which reveals almost nothing to Python."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import bpy

from .. import session
from . import view

if TYPE_CHECKING:
    from ...denoise_core.passes.buffers import RenderBuffers
    from ...denoise_core.passes.names import Copies


@dataclass(frozen=True, eq=False)
class LayerRender:
    """One render of one view layer. Equal objects have equal pixels."""

    size: tuple[int, int]
    """The height and width of the whole frame."""
    region: view.Region
    """The part of the frame that was traced, if Blender pads the rest. Otherwise `WHOLE`."""
    passes: tuple[str, ...]
    """The names of the passes, in the order of the Image Editor's menu."""


@dataclass
class Slot:
    """One scene's render in one render slot."""

    frame: int | None = None
    layers: dict[str, LayerRender] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    statistics: str = ""
    """The render statistics that Blender showed above the picture, until a replay removed them."""
    subpixels: "dict[tuple[str, str], RenderBuffers]" = field(default_factory=dict)
    """The subpixel buffers by layer and view, from which the button and the nodes denoise."""
    copies: "dict[str, Copies]" = field(default_factory=dict)
    """The names of the noisy copies, by layer.

    The record lists them too, but is lost when a single layer is rendered again.
    """
    border: view.Border | None = None

    def forget_layer(self, layer: str, passes: Container[str]) -> None:
        """Forget what is known of a layer that is about to be traced again with these passes."""
        self.subpixels = {key: each for key, each in self.subpixels.items() if key[0] != layer}
        # Blender may keep the old layer when a script renders another. So a noisy copy's name is
        # forgotten only once the layer has a real pass of that name.
        old = self.copies.get(layer, {})
        self.copies[layer] = {name: copy for name, copy in old.items() if copy not in passes}


class History:
    def __init__(self) -> None:
        self.frames_begun = 0
        self._slots: dict[tuple[int, int], Slot] = defaultdict(Slot)

    def slot(self, scene: Any) -> Slot:
        """Return the notes on this scene's render in the render slot that is showing."""
        return self._slots[scene.session_uid, _slot_index()]

    def note(self, scene: Any, result: Any, framing: Any) -> None:
        """Note a finished render. `framing` is the scene being rendered, whose size others take."""
        slot = self.slot(scene)
        slot.frame, slot.statistics = framing.frame_current, ""
        slot.border = view.border_of(framing)
        for layer in result.layers:
            slot.layers[layer.name] = LayerRender(
                view.full_size(framing),
                view.region(framing) if view.is_padded(slot.border) else view.WHOLE,
                tuple(each.name for each in layer.passes),
            )

    def forget(self, scene: Any) -> None:
        for key in [key for key in self._slots if key[0] == scene.session_uid]:
            del self._slots[key]

    def identity(self, scene: Any) -> object:
        """Return a value that changes whenever the Render Result may show something else."""
        return scene.session_uid, self.frames_begun, _slot_index()


def history() -> History:
    return session.per_file(History)


def render_result() -> Any:
    """Return the Render Result image, whatever it has been renamed to, or None."""
    return next((each for each in bpy.data.images if each.type == "RENDER_RESULT"), None)


def _slot_index() -> int:
    image = render_result()
    return image.render_slots.active_index if image else 0
