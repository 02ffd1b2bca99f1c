"""Having Cycles trace one view layer, at any frame and with other settings than the artist's."""

import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import bpy

from .camera import CameraShift
from .engine import collect_tiles

if TYPE_CHECKING:
    from ...denoise_core.filter.arrays import Array
    from .result import Passes

Settings = Mapping[str, bool | float | str]
Update = Callable[[bool], None]
"""Has Cycles take in the depsgraph's changes. The flag says that it may keep its session."""


@dataclass(frozen=True)
class Overrides:
    """Cycles' settings for one trace. They go to the render's own copy of the scene."""

    scene: Settings = field(default_factory=dict)
    layer: Settings = field(default_factory=dict)
    shift: tuple[float, float] = (0, 0)
    """Of the camera's frame, to the right and up, in pixels."""


class DrawGuard:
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


class Tracer:
    """Lives for one call of the engine's `render`."""

    def __init__(
        self,
        engine: Any,
        depsgraph: Any,
        scene: Any,
        update: Update,
        render: Callable[[], None],
        guard: DrawGuard,
    ) -> None:
        self.engine, self.depsgraph, self.scene = engine, depsgraph, scene
        self.layer: Any = scene.view_layers[depsgraph.view_layer.name]
        self.traced: int | None = None
        """The frame whose pixels are in the result."""
        self._update, self._render, self._guard = update, render, guard
        self._tiled = False

    @property
    def views(self) -> "Mapping[str, Passes]":
        """The layer's passes in the result, to read and to write."""
        from .result import result_of

        return result_of(self.engine)[self.layer.name]

    @property
    def can_repeat(self) -> bool:
        """Without persistent data, the depsgraph is gone after one trace."""
        # RenderEngine has both a method and a property by this name.
        return bool(self.engine.path_resolve("render").use_persistent_data)

    def visit(self, frame: int) -> None:
        """It needs `can_repeat`, and the caller goes back with `engine.frame_set`."""
        self._guard.allow(False)
        self.engine.frame_set(frame, 0)
        self._update(False)

    def rewind(self) -> None:
        """Before tracing the same frame again. Cycles keeps all that is not animated."""
        self._guard.allow(False)
        # This clears the depsgraph's list of changes, but for what moves.
        self.engine.frame_set(self.scene.frame_current, self.scene.frame_subframe)
        self._update(True)

    def trace(self, overrides: Overrides) -> "dict[str, Mapping[str, Array]]":
        """The passes of each view. They are valid until the next trace."""
        number = self.scene.frame_current
        with self._overridden(overrides):
            self._guard.allow(True)
            self._render()
        self.traced, (name, passes) = number, next(iter(self.views.items()))
        if not self._tiled and (combined := passes["Combined"]).any():
            return {**self.views, name: ChainMap({"Combined": combined}, passes)}  # type: ignore[arg-type]
        self._tiled = True
        self._guard.allow(False)
        collect_tiles(self.engine)
        return dict(self.views)

    @contextmanager
    def _overridden(self, overrides: Overrides) -> Iterator[None]:
        def set_again(scene: Any, depsgraph: Any) -> None:
            if depsgraph == self.depsgraph:
                self._exchange(overrides)
                shift.apply()

        before, shift = self._exchange(overrides), CameraShift(self.depsgraph, overrides.shift)
        shift.apply()
        # Cycles visits other frames for motion, and at a camera marker the copy is made anew.
        handlers: list[Any] = bpy.app.handlers.frame_change_post
        handlers.append(set_again)
        try:
            yield
        finally:
            handlers.remove(set_again)
            if self.can_repeat:
                self._exchange(before)
                shift.undo()

    def _exchange(self, new: Overrides) -> Overrides:
        scene, layer = self.depsgraph.scene_eval, self.depsgraph.view_layer_eval
        return Overrides(
            _set_quietly(scene.cycles, new.scene), _set_quietly(layer.cycles, new.layer)
        )


def _set_quietly(group: Any, values: Settings) -> Settings:
    """Gives the old values. Plain assignment would run callbacks that edit the original scene."""
    before = {name: getattr(group, name) for name in values}
    stored = group.bl_system_properties_get(do_create=True) if bpy.app.version >= (5, 0) else group
    for name, value in values.items():
        menu = group.bl_rna.properties[name]
        stored[name] = menu.enum_items[value].value if isinstance(value, str) else value
    return before
