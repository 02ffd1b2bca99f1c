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
    """A failure that leaves nothing to rescue, so no more of the frame is traced."""


class Render:
    def __init__(
        self, scene: Any, *, by_script: bool, nested: bool, is_started_by_quell: bool
    ) -> None:
        self.scene = scene
        """The scene being rendered. Other scenes may be traced for its compositor."""
        self.by_script = by_script
        """Whether a script started the render. An error report then reaches it as an exception."""
        self.nested = nested
        """Whether this renders a scene strip in another scene's sequencer."""
        self.is_started_by_quell = is_started_by_quell
        """Whether Quell started the render for one of its buttons, so it is no part of a shot."""
        self.steps: list[Step] = []
        self.thread: int | None = None
        """The thread that is rendering a frame; None between frames."""
        self.finished_scenes: set[str] = set()
        """The names of the scenes that are finished for this frame."""
        self.metadata: dict[Any, dict[str, str]] = {}
        """The metadata that Quell has given this frame, by scene, for the File Output nodes."""
        self.error: QuellError | None = None
        """Why the scene that is being traced must not be saved."""
        self.stopped = False
        """Whether this frame was cancelled or has failed."""
        self.borrows_persistence = False
        self.is_quiet = False
        """Whether to hide warnings and progress, in a render that is Quell's own."""
        self.warnings: list[str] = []
        self._reported = 0
        self._until_first_frame, self._until_end = ExitStack(), ExitStack()
        self._has_begun = False

    def warn(self, warning: str) -> None:
        """Note a warning, unless this render has had it already or is quiet."""
        if warning not in self.warnings and not self.is_quiet:
            self.warnings.append(warning)

    def report_warnings(self, engine: Any = None) -> None:
        """Print and report new warnings. Blender shows reports only once the render has ended."""
        for warning in self.warnings[self._reported :]:
            print(f"Warning: Quell: {warning}", file=sys.stderr, flush=True)
            if engine and not bpy.app.background:
                engine.report({"WARNING"}, f"Quell: {warning}")
        self._reported = len(self.warnings)

    def keep_depsgraph(self) -> None:
        """Turn on Persistent Data, to trace a layer more than once. Call it as a step is made."""
        if not self.scene.render.use_persistent_data:
            self.borrows_persistence = True
            self.copy_with(use_persistent_data=True)

    def copy_with(self, **settings: Any) -> None:
        """Change settings only in Blender's copy of `scene.render`. Call it as a step is made."""
        self._until_first_frame.enter_context(overridden(self.scene.render, **settings))

    def begin_frame(self) -> None:
        self.thread, self.stopped = threading.get_ident(), False
        self.finished_scenes.clear()
        if not self._has_begun:  # From here on Blender is sure to announce the render's end.
            self._has_begun = True
            self._until_end.enter_context(holding_interrupts())
            self._until_first_frame.close()  # The render has its own copy of the settings by now.
        for step in self.steps:
            step.begin_frame()

    def end_frame(self) -> None:
        self.thread = None
        for step in self.steps:
            step.end_frame()
        self.report_warnings()

    def end(self) -> None:
        with self._until_end:
            # Restore the settings if no frame began, before the steps undo their earlier changes.
            self._until_first_frame.close()
            while self.steps:
                self.steps.pop().end()
            # Assigning this property frees the data that Cycles has kept.
            if self.borrows_persistence:
                self.scene.render.use_persistent_data = False


class Step:
    """A feature's part in one render. It is made before Blender copies the scene.

    The methods are listed in the order of their calls. No step may depend on its place among the
    others.
    """

    catches_errors = False
    """Whether the step carries on after errors, whose tracebacks may still refer to the engine."""

    def __init__(self, render: Render) -> None:
        self.render = render

    def begin_frame(self) -> None: ...

    def supplies_pixels(self, scene: Any) -> bool:
        """Whether this step alone fills the scene's layers, so that Cycles never sees the scene."""
        return False

    def render_layer(self, tracer: "Tracer") -> bool:
        """Render the layer and return True, or return False. If no step does, Cycles traces it."""
        return False

    def finish_scene(self, engine: Any, scene: Any) -> None:
        """Called when all the scene's layers are in the result, before the compositor runs."""

    def end_frame(self) -> None: ...

    def frame_written(self) -> None: ...

    def end(self) -> None: ...
