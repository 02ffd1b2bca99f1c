"""The scene as it is now, to which trace files are held."""

from typing import TYPE_CHECKING, Any

import bpy

from .. import main_thread, session
from ..cycles.render import Render
from ..cycles.scripted import has_handlers
from ..cycles.tracer import Tracer
from ..render.frames import listed_frames

if TYPE_CHECKING:
    from ...denoise_core.files.traces import TraceNote


class Present:
    def __init__(self, scene: Any) -> None:
        from ..state.walk import digest

        self._scene, self._at_start = scene, _digests(scene)
        self._by_frame: dict[int, dict[str, str]] = {}
        self.state = digest(self._at_start)
        """The same for all tasks that open the same file."""

    @classmethod
    def of(cls, render: Render) -> "Present":
        """Blender makes a render of each frame that `--render-frame` lists, and those share it."""
        shared = session.per_file(_Shared) if listed_frames(render) else _Shared()
        shared.present = shared.present or cls(render.scene)
        return shared.present

    def digests(self, frame: int | None = None) -> dict[str, str]:
        """Of the frame that the scene is at, or of one for which they have been asked before.

        Only handlers can make them differ from frame to frame.
        """
        if not has_handlers():
            return self._at_start
        frame = self._scene.frame_current if frame is None else frame
        if frame not in self._by_frame:
            self._by_frame[frame] = _digests(self._scene)
        return self._by_frame[frame]

    def changes(self, note: "TraceNote", tracer: Tracer) -> list[str]:
        """The types of data-block that have changed since a frame was traced."""
        if not (changes := note.changes(self.digests())) or not has_handlers():
            return changes
        if note.frame not in self._by_frame:
            with tracer.looking_at(note.frame):
                self.digests()
        return note.changes(self.digests(note.frame))


class _Shared:
    present: Present | None = None


def _digests(scene: Any) -> dict[str, str]:
    from ..state.walk import digests_of

    # Another version of Blender has other properties, and may render another picture.
    version = {"Blender's version": "{}.{}".format(*bpy.app.version)}
    return main_thread.call(lambda: digests_of(scene)) | version
