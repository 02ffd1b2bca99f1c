"""Following each render from start to end. Previews, bakes and strokes pass straight through."""

import gc
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from ...denoise_core.errors import Cancelled, QuellError
from ..handlers import restore_handlers
from ..interrupt import is_cancelled, is_interrupted, raise_in_caller
from .engine import Method, discard_session, wrapped
from .history import history
from .passes import declare_passes, is_in_file, refresh_sockets
from .render import RefusedError, Render, Step
from .tiles import in_one_tile
from .tracer import DrawGuard, Tracer, Update

MakeStep = Callable[[Render], Step]


class Owner:
    def __init__(self) -> None:
        self.renders: list[Render] = []
        """The renders in progress. There are several while one is nested in another."""
        self.is_helping = False
        """Whether a temporary scene is being composited, for which nothing may be traced."""
        self._steps: list[MakeStep] = []
        self._own_renders = 0

    @contextmanager
    def with_step(self, step: MakeStep) -> Iterator[None]:
        """Add this step to every render that starts meanwhile."""
        self._steps.append(step)
        try:
            yield
        finally:
            self._steps.remove(step)

    @contextmanager
    def starting_renders(self, step: MakeStep) -> Iterator[None]:
        """Add this step to the renders that start meanwhile, and mark them as Quell's own."""
        self._own_renders += 1
        try:
            with self.with_step(step):
                yield
        finally:
            self._own_renders -= 1

    def begin(self, scene: Any, *, by_script: bool) -> None:
        restore_handlers()
        # Blender does not announce the end of an animation that it could not start.
        while self.renders and not self.renders[-1].thread:
            self.end()
        nested, is_started_by_quell = bool(self.renders), bool(self._own_renders)
        render = Render(
            scene, by_script=by_script, nested=nested, is_started_by_quell=is_started_by_quell
        )
        self.renders.append(render)
        render.steps += [step(render) for step in self._steps]

    def end(self) -> None:
        with suppress(ReferenceError):  # If the end was never announced, the scene may be gone.
            self.renders.pop().end()

    def render_of(self, scene: Any) -> Render | None:
        return self.renders[-1] if self.renders and self.renders[-1].scene == scene else None


class SceneInProgress:
    """One scene's part of a frame, from its first view layer to its last. Kept on the engine."""

    def __init__(self, render: Render, scene: Any) -> None:
        self.guard = DrawGuard()
        self._render, self._scene = render, scene
        self._supplier = next((each for each in render.steps if each.supplies_pixels(scene)), None)
        self._update: Update
        self._was_cancelled = False
        self._skips_layer = False

    def update(self, method: Method, engine: Any, data: Any, depsgraph: Any) -> None:
        def update(same_layer_and_frame: bool) -> None:
            # A persistent session misses material overrides, and could trace the wrong picture.
            if self._render.borrows_persistence and not same_layer_and_frame:
                discard_session(engine)
            # If nothing had changed, Cycles would keep the seed and the filter of the last trace.
            if self._scene.quell.enabled:
                depsgraph.scene_eval.update_tag()
            with in_one_tile(engine, depsgraph):
                method(engine, data, depsgraph)

        self._update = update
        is_refused = isinstance(self._render.error, RefusedError)
        self._skips_layer = is_refused or (is_interrupted() and not self._supplier)
        # Cycles skips this update, so a persistent session would miss the depsgraph's changes.
        if self._supplier:
            discard_session(engine)
        elif not self._skips_layer:
            update(False)

    def render(self, method: Method, engine: Any, depsgraph: Any) -> None:
        if self._skips_layer:
            return

        def trace() -> None:
            with in_one_tile(engine, depsgraph):
                method(engine, depsgraph)

        borrows = self._render.borrows_persistence
        tracer = Tracer(engine, depsgraph, self._scene, self._update, trace, self.guard, borrows)
        steps = [self._supplier] if self._supplier else self._render.steps
        with self._noting_failure(engine):
            if not any(step.render_layer(tracer) for step in steps):
                trace()

    def finish(self, engine: Any) -> None:
        # Cycles leaks a session whose engine is still referred to when Blender frees it.
        del self._update
        render = self._render
        render.finished_scenes.add(self._scene.name)
        history().note(self._scene, engine.get_result(), render.scene)
        for step in render.steps:
            with self._noting_failure(engine):
                step.finish_scene(engine, self._scene)
        error, render.error = render.error, None
        # A render that the user has cancelled needs no error, since Blender saves nothing of it.
        if is_interrupted():
            engine.report({"ERROR"}, "The render was interrupted.")
        elif error and not engine.test_break():
            from .rescue import fail_frame

            fail_frame(engine, self._scene, error, by_script=render.by_script)
        if error or self._was_cancelled or is_cancelled(engine):
            render.stopped = True
        if render.stopped or any(step.catches_errors for step in render.steps):
            # Tracebacks refer to the engine too, and have to go before Blender frees it.
            gc.collect()

    @contextmanager
    def _noting_failure(self, engine: Any) -> Iterator[None]:
        """Catch and note any exception. If one reached Blender, it would save the noisy frame."""
        try:
            yield
        except Cancelled:
            self._was_cancelled = True
        except Exception as error:
            kind = RefusedError if isinstance(error, RefusedError) else QuellError
            self._render.error = self._render.error or kind(explain(error))
        self._render.report_warnings(engine)


def explain(error: Exception) -> str:
    if not isinstance(error, QuellError | MemoryError):
        traceback.print_exception(error)
    # The traceback would keep the engine's Python object alive after Blender has freed the engine.
    error.__traceback__ = None
    return str(error) if isinstance(error, QuellError) else f"{error!r}."


owner = Owner()
_undo = ExitStack()


def _declare(method: Method, engine: Any, scene: Any, view_layer: Any) -> None:
    threads = {render.thread for render in list(owner.renders)} - {None}
    declare_passes(
        method, engine, scene, view_layer, bool(threads), threading.get_ident() in threads
    )


def _update(method: Method, engine: Any, data: Any, depsgraph: Any) -> None:
    scene = depsgraph.scene
    is_final = not engine.is_preview and engine.get_result() is not None and is_in_file(scene)
    if is_final and owner.is_helping:
        return
    if is_final and not getattr(engine, "quell", None):
        if not (owner.renders and owner.renders[-1].thread):  # A script has removed the handlers.
            _begin_frame(scene)
        engine.quell = SceneInProgress(owner.renders[-1], scene)
    if progress := getattr(engine, "quell", None):
        progress.update(method, engine, data, depsgraph)
    else:
        method(engine, data, depsgraph)


def _render(method: Method, engine: Any, depsgraph: Any) -> None:
    if progress := getattr(engine, "quell", None):
        progress.render(method, engine, depsgraph)
    elif not owner.is_helping:
        method(engine, depsgraph)


def _finish(method: Method, engine: Any) -> None:
    method(engine)
    if progress := getattr(engine, "quell", None):
        engine.quell = None
        progress.finish(engine)


def _draw(method: Method, engine: Any, context: Any, depsgraph: Any) -> None:
    if progress := getattr(engine, "quell", None):
        progress.guard.draw(partial(method, engine, context, depsgraph))
    else:
        method(engine, context, depsgraph)


def _begin(scene: Any, *_: Any) -> None:
    owner.begin(scene, by_script=sys._getframe().f_back is not None)


def _begin_frame(scene: Any, *_: Any) -> None:
    history().frames_begun += 1
    if not owner.render_of(scene):
        owner.begin(scene, by_script=sys._getframe().f_back is not None)
        if owner.renders[-1].borrows_persistence:  # Blender has copied the settings already.
            owner.renders[-1].warn(
                "A script has removed Quell from bpy.app.handlers.render_init, so this render has "
                "no subpixels or temporal denoising. The next will."
            )
    history().slot(scene).warnings = owner.renders[-1].warnings
    owner.renders[-1].begin_frame()


def _end_frame(scene: Any, *_: Any) -> None:
    if render := owner.render_of(scene):
        render.end_frame()


def _frame_written(scene: Any, *_: Any) -> None:
    if render := owner.render_of(scene):
        for step in render.steps:
            step.frame_written()
        render.report_warnings()


def _end(scene: Any, *_: Any) -> None:
    while any(render.scene == scene for render in owner.renders):
        owner.end()
    if not owner.renders:
        raise_in_caller()


def _end_all(*_: Any) -> None:
    while owner.renders:
        owner.end()


handlers = {
    "render_init": _begin,
    "render_pre": _begin_frame,
    "render_post": _end_frame,
    "render_write": _frame_written,
    "render_complete": _end,
    "render_cancel": _end,
    "load_pre": _end_all,
}


def register() -> None:
    hooks: dict[str, Method] = {"update": _update, "render": _render, "draw": _draw}
    _undo.enter_context(
        wrapped(update_render_passes=_declare, render_frame_finish=_finish, **hooks)
    )
    refresh_sockets()


def unregister() -> None:
    _undo.close()
    _end_all()
