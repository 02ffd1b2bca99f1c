"""The scene as it is now, against which trace files are checked."""

from typing import TYPE_CHECKING, Any

import bpy

from .. import main_thread
from ..cycles.render import Render
from ..cycles.scripted import has_handlers
from ..cycles.tracer import Tracer
from ..render.frames import per_run

if TYPE_CHECKING:
    from ...denoise_core.files.traces import TraceNote
    from ..state.shapes import Shapes


class SceneState:
    def __init__(self, scene: Any) -> None:
        from ..state.shapes import has_unreadable_data
        from ..state.walk import digest

        self._scene, self._at_start = scene, _digests(scene)
        self._has_shapes = any(map(has_unreadable_data, bpy.data.objects))
        self._digests: dict[int, dict[str, str]] = {}
        self._shapes: dict[tuple[str, int], Shapes] = {}
        self.state = digest(self._at_start)
        """A digest of the scene, the same for all tasks that open the same file."""

    @classmethod
    def of(cls, render: Render) -> "SceneState":
        """Return the instance that all renders of a run share."""
        shared = per_run(render, _Shared)
        shared.present = shared.present or cls(render.scene)
        return shared.present

    def note(self, tracer: Tracer) -> None:
        """Record the digests and shapes of the frame that the tracer is at."""
        from ..state.shapes import shapes_of

        frame = self._scene.frame_current
        if frame not in self._digests:
            self._digests[frame] = _digests(self._scene) if has_handlers() else self._at_start
        if (key := (tracer.layer.name, frame)) not in self._shapes:
            self._shapes[key] = shapes_of(tracer.depsgraph) if self._has_shapes else {}

    def at(self, layer: str, frame: int) -> "tuple[dict[str, str], Shapes]":
        """Return the digests and shapes that `note` has recorded for a frame."""
        return self._digests[frame], self._shapes[layer, frame]

    def changes(self, note: "TraceNote", tracer: Tracer) -> list[str]:
        """List the types of data-block, or else the objects, that have changed since a trace."""
        from ..state.shapes import differing

        self.note(tracer)
        frame = note.frame if has_handlers() or self._has_shapes else self._scene.frame_current
        if (tracer.layer.name, frame) not in self._shapes:
            with tracer.looking_at(frame):
                self.note(tracer)
        digests, shapes = self.at(tracer.layer.name, frame)
        objects = (f'the geometry of "{each}"' for each in differing(note.shapes, shapes))
        return note.changes(digests) or list(objects)


class _Shared:
    present: SceneState | None = None


def _digests(scene: Any) -> dict[str, str]:
    from ..state.walk import digests_of

    # Another version of Blender has other properties, and may render another picture.
    version = {"Blender's version": "{}.{}".format(*bpy.app.version)}
    return main_thread.call(lambda: digests_of(scene)) | version
