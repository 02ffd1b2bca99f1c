"""Having Cycles trace one view layer, at any frame and with other settings than the artist's."""

import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import bpy

from ...denoise_core.errors import QuellError
from .. import main_thread
from ..interrupt import is_cancelled
from .camera import CameraShift
from .camera_motion import CameraMotion
from .engine import collect_tiles, discard_session
from .projections import tag_projections
from .scripted import set_frame

if TYPE_CHECKING:
    from ...denoise_core.filter.arrays import Array
    from .result import Passes

_UNTRACED = -(2**-10)
"""An alpha that Cycles never gives, which marks a pixel that has not been traced."""

Settings = Mapping[str, bool | float | str]
Update = Callable[[bool], None]
"""Has Cycles synchronise with the depsgraph. The flag says that it may keep its session."""


@dataclass(frozen=True)
class Overrides:
    """Cycles' settings for one trace. They go to the render's own copy of the scene."""

    scene: Settings = field(default_factory=dict)
    layer: Settings = field(default_factory=dict)
    shift: tuple[float, float] = (0, 0)
    """The camera's shift to the right and up, in pixels."""


class DrawGuard:
    """Keeps the window from drawing Cycles' session while that is being freed or rebuilt.

    Blender does so itself between the phases of a render, but Quell runs several in one call.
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
    """Traces one view layer on demand. It lives for one call of the engine's `render`."""

    def __init__(
        self,
        engine: Any,
        depsgraph: Any,
        scene: Any,
        update: Update,
        render: Callable[[], None],
        guard: DrawGuard,
        borrows_persistence: bool,
    ) -> None:
        self.engine, self.depsgraph, self.scene = engine, depsgraph, scene
        self.layer: Any = scene.view_layers[depsgraph.view_layer.name]
        self.frame_in_result: int | None = None
        """The frame whose pixels are in the result."""
        self.announce: Callable[[int, int], None] = lambda index, count: None
        """Called before each of a frame's traces, with its index and their number."""
        self._home = scene.frame_current, scene.frame_subframe
        self._update, self._render, self._guard = update, render, guard
        self._borrows_persistence = borrows_persistence
        self._tiled, self._is_fresh = False, True
        self._motion: CameraMotion

    @property
    def views(self) -> "Mapping[str, Passes]":
        """The layer's passes in the result, to read and to write."""
        from .result import result_of

        return result_of(self.engine)[self.layer.name]

    @property
    def can_repeat(self) -> bool:
        """Whether the layer can be traced again, which needs persistent data."""
        # RenderEngine has both a method and a property by this name.
        return bool(self.engine.path_resolve("render").use_persistent_data)

    @property
    def has_moving_camera(self) -> bool:
        """Whether the camera moves during this frame, as far as the traces have shown."""
        return self._motion.is_moving

    def visit(self, frame: int) -> None:
        """Go to a frame and synchronise it. It needs `can_repeat`; call `go_back` afterwards."""
        if frame != self.scene.frame_current:
            self._go_to(frame, 0)
        elif self._is_fresh:
            return
        self._update(False)
        self._is_fresh = True

    def go_back(self) -> None:
        """Return to the frame that Blender is rendering."""
        # Cycles comes back from the other side of a cut with that side's camera still evaluated.
        camera = self.depsgraph.scene_eval.camera
        is_stale = (camera and camera.original) != self.scene.camera
        if is_stale or self.scene.frame_current != self._home[0]:
            self._go_to(*self._home)

    @contextmanager
    def looking_at(self, frame: int) -> Iterator[None]:
        """Evaluate another frame for a while, without tracing it."""
        try:
            self._go_to(frame, 0)
            yield
        finally:
            self.go_back()

    def _go_to(self, frame: int, subframe: float) -> None:
        self._guard.allow(False)
        self._is_fresh = False
        main_thread.call(partial(set_frame, self.engine, frame, subframe))

    def release(self) -> None:
        """Free Cycles' scene on the device, unless the artist has turned Persistent Data on."""
        if self._borrows_persistence:
            self._guard.allow(False)
            discard_session(self.engine)

    def trace(self, overrides: Overrides) -> "dict[str, Mapping[str, Array]]":
        """Trace the layer, and return each view's passes. They are valid until the next trace.

        Tracing a frame again synchronises it only if Cycles would lose the camera's motion.
        """
        number, (name, passes) = self.scene.frame_current, next(iter(self.views.items()))
        if self._is_fresh:
            self._motion = CameraMotion(self.engine, self.depsgraph)
        if self._motion.would_be_lost or (self._is_fresh and self.can_repeat and tag_projections()):
            self._guard.allow(False)
            main_thread.call(partial(self.engine.frame_set, number, self.scene.frame_subframe))
            self._update(True)
        self._is_fresh = False
        for each in self.views:
            self._mark(each)
        with self._overridden(overrides):
            self._guard.allow(True)
            self._render()
        self.frame_in_result = number
        if self._tiled or (combined := passes["Combined"])[0, 0, 3] == _UNTRACED:
            self._tiled = True
            self._guard.allow(False)
            collect_tiles(self.engine)
            combined = passes["Combined"]
        others = (each["Combined"] for view, each in self.views.items() if view != name)
        has_failed = any(each[0, 0, 3] == _UNTRACED for each in (combined, *others))
        if has_failed and not is_cancelled(self.engine):
            raise QuellError("Cycles has failed to trace it.")
        return {**self.views, name: ChainMap({"Combined": combined}, passes)}  # type: ignore[arg-type]

    def _mark(self, view: str) -> None:
        """Mark a pixel as untraced. Python gets no errors from Cycles, so this shows a failure."""
        tile = self.engine.begin_result(0, 0, 1, 1, layer=self.layer.name, view=view)
        tile.layers[0].passes["Combined"].rect = [(0, 0, 0, _UNTRACED)]
        self.engine.end_result(tile)

    @contextmanager
    def _overridden(self, overrides: Overrides) -> Iterator[None]:
        def unshift(*_: Any) -> None:  # Modifiers that read the camera must see it unshifted.
            shift.undo()

        def set_again(scene: Any, depsgraph: Any) -> None:
            if depsgraph == self.depsgraph:
                self._motion.note(depsgraph)
                self._exchange(overrides)
                shift.apply()

        before, shift = self._exchange(overrides), CameraShift(self.depsgraph, overrides.shift)
        shift.apply()
        # Cycles visits other frames for motion, and at a camera marker the scene's copy is made
        # anew. So the overrides are applied again after each frame change.
        handlers: Any = bpy.app.handlers
        handlers.frame_change_pre.append(unshift)
        handlers.frame_change_post.append(set_again)
        try:
            yield
        finally:
            handlers.frame_change_pre.remove(unshift)
            handlers.frame_change_post.remove(set_again)
            if self.can_repeat:
                self._exchange(before)
                shift.undo()

    def _exchange(self, new: Overrides) -> Overrides:
        scene, layer = self.depsgraph.scene_eval, self.depsgraph.view_layer_eval
        return Overrides(set_quietly(scene.cycles, new.scene), set_quietly(layer.cycles, new.layer))


def set_quietly(group: Any, values: Settings) -> Settings:
    """Set properties without their update callbacks, and return the old values.

    The callbacks would edit the original scene.
    """
    before = {name: getattr(group, name) for name in values}
    stored = group.bl_system_properties_get(do_create=True) if bpy.app.version >= (5, 0) else group
    for name, value in values.items():
        menu = group.bl_rna.properties[name]
        stored[name] = menu.enum_items[value].value if isinstance(value, str) else value
    return before
