"""The state of one render, still or animation, and the steps that features take in it."""

import sys
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import bpy

from ...denoise_core.errors import QuellError
from ..interrupt import holding_interrupts
from ..overrides import overridden

if TYPE_CHECKING:
    from .tracer import Tracer


class RefusedError(QuellError):
    """The frame fails before there is anything to rescue, so no more of it is traced."""


class Render:
    def __init__(self, scene: Any, *, by_script: bool, nested: bool, is_errand: bool) -> None:
        self.scene = scene
        """Other scenes may be traced for its compositor."""
        self.by_script = by_script
        """An error report reaches a script as an exception."""
        self.nested = nested
        """It is a scene strip in another scene's sequencer."""
        self.is_errand = is_errand
        """Quell has started it for one of its buttons, so it is no part of a shot."""
        self.steps: list[Step] = []
        self.thread: int | None = None
        """The thread that is rendering a frame; None between frames."""
        self.traced: set[str] = set()
        """The scenes that are finished for this frame."""
        self.metadata: dict[Any, dict[str, str]] = {}
        """By scene, the fields that Quell has given this frame, for the File Output nodes."""
        self.error: QuellError | None = None
        """Why the scene that is being traced must not be saved."""
        self.stopped = False
        """This frame was cancelled, or has failed."""
        self.borrows_persistence = False
        self.is_quiet = False
        """It is Quell's own, and nothing about it concerns the artist."""
        self.warnings: list[str] = []
        self._told = 0
        self._until_first_frame, self._until_end = ExitStack(), ExitStack()
        self._has_begun = False

    def warn(self, warning: str) -> None:
        """Once in a render."""
        if warning not in self.warnings and not self.is_quiet:
            self.warnings.append(warning)

    def tell_warnings(self, engine: Any = None) -> None:
        """Blender shows an engine's reports only once the whole render has ended."""
        for warning in self.warnings[self._told :]:
            print(f"Warning: Quell: {warning}", file=sys.stderr, flush=True)
            if engine and not bpy.app.background:
                engine.report({"WARNING"}, f"Quell: {warning}")
        self._told = len(self.warnings)

    def keep_depsgraph(self) -> None:
        """For a new step that will trace a layer more than once, which takes persistent data."""
        if not self.scene.render.use_persistent_data:
            self.borrows_persistence = True
            self.copy_with(use_persistent_data=True)

    def copy_with(self, **settings: Any) -> None:
        """For a new step: values for Blender's copy of `scene.render`, which keeps the artist's."""
        self._until_first_frame.enter_context(overridden(self.scene.render, **settings))

    def begin_frame(self) -> None:
        self.thread, self.stopped = threading.get_ident(), False
        self.traced.clear()
        if not self._has_begun:  # From here on Blender is sure to announce the end.
            self._has_begun = True
            self._until_end.enter_context(holding_interrupts())
            self._until_first_frame.close()  # The render has its own copy of the settings by now.
        for step in self.steps:
            step.begin_frame()

    def end_frame(self) -> None:
        self.thread = None
        for step in self.steps:
            step.end_frame()
        self.tell_warnings()

    def end(self) -> None:
        with self._until_end:
            self._until_first_frame.close()  # If there was none. A step's own changes came sooner.
            while self.steps:
                self.steps.pop().end()
            if self.borrows_persistence:  # Assigning it frees what Cycles has kept.
                self.scene.render.use_persistent_data = False


class Step:
    """A feature's part in one render. It is made before Blender copies the scene.

    The methods stand in the order of their calls. No step may depend on its place among the others.
    """

    catches_errors = False
    """It goes on after errors that were raised while it had a tracer."""

    def __init__(self, render: Render) -> None:
        self.render = render

    def begin_frame(self) -> None: ...

    def supplies_pixels(self, scene: Any) -> bool:
        """If so, Cycles does not see the scene, and this step alone gets its layers."""
        return False

    def render_layer(self, tracer: "Tracer") -> bool:
        """Say whether the layer is now in the result. If no step does, Cycles traces it."""
        return False

    def finish_scene(self, engine: Any, scene: Any) -> None:
        """All its layers are in the result, and the compositor is yet to run."""

    def end_frame(self) -> None: ...

    def frame_written(self) -> None: ...

    def end(self) -> None: ...
