"""What is known of the renders in the Render Result, which tells Python next to nothing itself."""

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
    """Height and width of the whole frame."""
    region: view.Region
    """The part that was traced, if Blender pads the rest."""
    passes: tuple[str, ...]
    """In the order of the Image Editor's menu."""


@dataclass
class Slot:
    """One scene's render in one render slot."""

    frame: int | None = None
    layers: dict[str, LayerRender] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    statistics: str = ""
    """The line that Blender showed above the picture, after a replay has taken it away."""
    subpixels: "dict[tuple[str, str], RenderBuffers]" = field(default_factory=dict)
    """By layer and view, what the render was filtered down from: for the button."""
    copies: "dict[str, Copies]" = field(default_factory=dict)
    """By layer. The record has them too, but is lost when one layer is rendered again."""
    border: view.Border | None = None

    def forget_layer(self, layer: str, passes: Container[str]) -> None:
        """It is about to be traced again, with these passes."""
        self.subpixels = {key: each for key, each in self.subpixels.items() if key[0] != layer}
        # Blender may keep the old layer when a script renders another. So a copy's name is
        # forgotten only once the layer has a pass of that name by itself.
        old = self.copies.get(layer, {})
        self.copies[layer] = {name: copy for name, copy in old.items() if copy not in passes}


class History:
    def __init__(self) -> None:
        self.frames_begun = 0
        self._slots: dict[tuple[int, int], Slot] = defaultdict(Slot)

    def slot(self, scene: Any) -> Slot:
        """The one that is showing."""
        return self._slots[scene.session_uid, _slot_index()]

    def note(self, scene: Any, result: Any, framing: Any) -> None:
        """`framing` is the scene that was asked for, whose size all others take."""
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
        """Differs once the Render Result may show something else."""
        return scene.session_uid, self.frames_begun, _slot_index()


def history() -> History:
    return session.per_file(History)


def render_result() -> Any:
    """The image, whatever it has been renamed to, or None."""
    return next((each for each in bpy.data.images if each.type == "RENDER_RESULT"), None)


def _slot_index() -> int:
    image = render_result()
    return image.render_slots.active_index if image else 0
