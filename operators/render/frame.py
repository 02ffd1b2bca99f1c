"""One frame of a final render, from its first view layer to its last."""

import gc
import traceback
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ...denoise_core.errors import QuellError
from .. import session
from ..engine import Method, discard_session
from . import run, view
from .automatic import LayerJob
from .declare import NOISY
from .rescue import fail_frame
from .result import result_of
from .tracer import Canvas, Tracer

if TYPE_CHECKING:
    from .snapshot import Snapshot


class FrameInProgress:
    def __init__(self, scene: Any, replay: "Snapshot | None") -> None:
        self.canvas = Canvas()
        self._scene, self._replay = scene, replay
        self._run = run.of(scene) or run.Run()
        self._update: Callable[[], None]
        self._error: QuellError | None = None

    def update(self, method: Method, engine: Any, data: Any, depsgraph: Any) -> None:
        def update() -> None:
            # A session that persists can trace another picture: it misses material overrides.
            if self._run.borrows_persistence:
                discard_session(engine)
            method(engine, data, depsgraph)

        self._update = update
        if not self._replay:
            update()

    def render(self, method: Method, engine: Any, depsgraph: Any) -> None:
        layer = depsgraph.view_layer.name
        if self._replay:
            return self._replay.write(result_of(engine)[layer], layer)
        render = partial(method, engine, depsgraph)
        tracer = Tracer(engine, depsgraph, self._update, render, self.canvas, layer)
        if self._scene.quell.enabled and not self._error:
            self._denoise(tracer)
        elif self._error or _is_drawn_over(depsgraph):
            tracer.trace()
            _keep_noisy(tracer)
        else:
            render()
        return None

    def finish(self, engine: Any) -> None:
        # Cycles leaks a session whose engine is still referred to when Blender frees it.
        del self._update
        if self._replay:
            fields = self._replay.metadata
        else:
            fields = {view.PANORAMA_FIELD: "1"} if view.is_panorama(self._scene) else {}
        for field in fields.items():
            engine.get_result().stamp_data_add_field(*field)
        if self._error:
            # Of a render that the user has cancelled Blender saves nothing anyway.
            if not engine.test_break():
                fail_frame(engine, self._scene, self._error)
            gc.collect()  # Tracebacks refer to it too.

    def _denoise(self, tracer: Tracer) -> None:
        def warn(warning: str) -> None:
            if warning not in self._run.warned:
                self._run.warned.add(warning)
                tracer.engine.report({"WARNING"}, f"Quell: {warning}")

        try:
            LayerJob(tracer, self._scene, warn).run()
        except QuellError as error:
            self._error = QuellError(str(error))
        except Exception as error:  # Any that got through would have the noisy frame saved.
            traceback.print_exc()
            self._error = QuellError(f"{error!r}.")
        finally:
            session.release()


def _is_drawn_over(depsgraph: Any) -> bool:
    """Whether Blender adds strokes or text to the combined pass after Cycles is done."""
    render = depsgraph.scene.render
    pencils = (each.id_type.startswith("GREASEPENCIL") for each in depsgraph.ids)
    return render.use_freestyle or render.use_stamp or any(pencils)


def _keep_noisy(tracer: Tracer) -> None:
    """The button needs the picture from before that."""
    views = result_of(tracer.engine)[tracer.layer].values()
    if not any(NOISY in passes for passes in views):
        for passes in views:
            passes.write(NOISY, passes["Combined"])
