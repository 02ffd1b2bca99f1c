"""Which render each view layer's pixels come from, and which part of the frame it covered."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..render import view

Region = tuple[slice, slice]
WHOLE = (slice(None), slice(None))


@dataclass(frozen=True, eq=False)
class Edition:
    """One render of one layer."""

    size: tuple[int, int]
    """Height and width of the whole frame."""
    region: Region
    absent: set[str] = field(default_factory=set)
    """Outputs of the Render Layers node that turned out to have no pass."""


_layers: dict[tuple[str, str], Edition] = {}
_frame = 0


def of_layer(scene: str, layer: str) -> Edition | None:
    return _layers.get((scene, layer))


def of_frame() -> int:
    """Changes whenever a frame starts to render, and when the artist asks for an update."""
    return _frame


def note_render(scene: Any, layers: Iterable[str]) -> None:
    # The engine's result has the size of the render region. Blender then pads it, unless it crops.
    padded = scene.render.use_border and not scene.render.use_crop_to_border
    for layer in layers:
        _layers[scene.name, layer] = Edition(
            view.full_size(scene), view.region(scene) if padded else WHOLE
        )


def renew_frame() -> None:
    global _frame
    _frame += 1


def renew_all() -> None:
    """The Render Result may hold other pixels by now, as after a change of render slot."""
    renew_frame()
    _layers.update({key: Edition(old.size, old.region) for key, old in _layers.items()})


def forget() -> None:
    _layers.clear()
