"""Having Cycles trace one view layer, at this frame or another, with the pixels ready to read."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import bpy

from ..engine import collect_tiles
from .declare import NOISY
from .result import result_of

Settings = dict[str, bool | str]

# What Cycles' denoiser is set to where it has to run, so that it fills the noisy passes.
CHEAPEST: Settings = {"denoising_quality": "FAST", "denoising_input_passes": "RGB"}


class Canvas:
    """Keeps the window from drawing Cycles' session while that is being freed or rebuilt.

    Blender does so by itself between the steps of a render, but Quell takes some in one call.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._drawable = True

    def allow(self, drawable: bool) -> None:
        with self._lock:
            self._drawable = drawable

    def draw(self, draw: Callable[[], None]) -> None:
        with self._lock:
            if self._drawable:
                draw()


@dataclass
class Tracer:
    """Lives for one call of the engine's `render`."""

    engine: Any
    depsgraph: Any
    update: Callable[[], None]
    render: Callable[[], None]
    canvas: Canvas
    layer: str
    traced: int | None = None
    """The frame whose pixels are in the result."""
    _tiled: bool = False

    def trace(self, animated_seed: bool = False) -> None:
        """Unless data is persistent, the depsgraph is gone afterwards."""
        passes = next(iter(result_of(self.engine)[self.layer].values()))
        number = self.depsgraph.scene.frame_current
        with self._evaluated_settings(NOISY in passes, animated_seed):
            self.canvas.allow(True)
            self.render()
        self._tiled = self._tiled or not passes["Combined"].any()
        if self._tiled:
            self.canvas.allow(False)
            collect_tiles(self.engine)
        self.traced = number

    def trace_frame(self, number: int) -> None:
        """Needs persistent data. The caller returns to its own frame with `engine.frame_set`."""
        self.canvas.allow(False)
        self.engine.frame_set(number, 0)
        self.update()
        self.trace(animated_seed=True)

    @contextmanager
    def _evaluated_settings(self, own_denoiser: bool, animated_seed: bool) -> Iterator[None]:
        """Only the render's own copy of the scene is changed, so the artist's stays as it is."""
        for_scene: Settings = {"use_animated_seed": True} if animated_seed else {}
        for_layer: Settings = {}
        if self.depsgraph.scene_eval.quell.enabled:
            for_layer = {"use_denoising": own_denoiser}
            for_scene |= for_layer | CHEAPEST

        def set_again(scene: Any, depsgraph: Any) -> None:
            if depsgraph == self.depsgraph:
                self._exchange(for_scene, for_layer)

        before = self._exchange(for_scene, for_layer)
        # Cycles visits other frames for motion, and at a camera marker the copy is made anew.
        handlers: list[Any] = bpy.app.handlers.frame_change_post
        handlers.append(set_again)
        try:
            yield
        finally:
            handlers.remove(set_again)
            if keeps_depsgraph(self.engine):
                self._exchange(*before)

    def _exchange(self, for_scene: Settings, for_layer: Settings) -> tuple[Settings, Settings]:
        scene, view_layer = self.depsgraph.scene_eval, self.depsgraph.view_layer_eval
        return _set_quietly(scene.cycles, for_scene), _set_quietly(view_layer.cycles, for_layer)


def _set_quietly(group: Any, values: Settings) -> Settings:
    """Gives the old values. Plain assignment would run callbacks that edit the original scene."""
    before = {name: getattr(group, name) for name in values}
    stored = group.bl_system_properties_get(do_create=True) if bpy.app.version >= (5, 0) else group
    for name, value in values.items():
        menu = group.bl_rna.properties[name]
        stored[name] = menu.enum_items[value].value if isinstance(value, str) else value
    return before


def keeps_depsgraph(engine: Any) -> bool:
    # RenderEngine has both a method and a property by this name.
    return bool(engine.path_resolve("render").use_persistent_data)
