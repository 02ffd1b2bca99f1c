"""Which trace files a frame needs, and which of those are there already."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..cycles.passes import is_denoised
from ..cycles.tracer import Tracer
from ..render.frames import handles_of
from .folder import TraceFolder, is_keyed
from .render_settings import render_settings
from .scene_state import SceneState


@dataclass(frozen=True)
class Needs:
    folder: TraceFolder
    present: SceneState
    shot: range
    radius: int
    overwrites: bool
    is_retake: bool

    def handles(self, frame: int) -> list[int]:
        """List the neighbours to trace along with a frame: in a retake, all those not retaken."""
        if not self.is_retake:
            return handles_of(frame, self.shot, self.radius)
        retaken, state = self.folder.retakes.states(), self.present.state
        return [each for each in self._neighbours(frame) if retaken.get(each) != state]

    def _neighbours(self, frame: int) -> list[int]:
        return [n for n in range(frame - self.radius, frame + self.radius + 1) if n != frame]

    def lacking_handles(self, tracer: Tracer) -> Iterator[int]:
        frame, layer = tracer.scene.frame_current, tracer.layer
        handles = self.handles(frame)
        for number in self._neighbours(frame):
            is_handle = number in handles or (is_keyed(layer) and not _is_on(tracer, number))
            if is_handle and not self._is_valid(tracer, number):
                yield number

    def is_traced(self, tracer: Tracer) -> bool:
        frame = tracer.scene.frame_current
        if not self._is_valid(tracer, frame):
            return False
        # Check the next frame too: after a new bake, an object may be in place but move otherwise.
        following = self.folder.note(tracer.layer.name, frame + 1)
        if following and following.shapes and self.present.changes(following, tracer):
            return False
        return not (is_denoised(tracer.scene, tracer.layer) and [*self.lacking_handles(tracer)])

    def _is_valid(self, tracer: Tracer, number: int) -> bool:
        """Whether the frame has an intact trace file that is what tracing would give now."""
        from ...denoise_core.files.traces import is_intact, peek_note

        settings = render_settings(tracer.scene, tracer.layer)
        is_neighbour = number != tracer.scene.frame_current
        for path in self.folder.files(tracer.layer.name, number)[: 1 + is_neighbour]:
            note = peek_note(path)
            if not (note and note.state and (note.frame, note.temporal) == (number, self.radius)):
                continue
            if note.is_handle and self.overwrites and not self.is_retake:
                continue
            changes = self.present.changes(note, tracer)
            why = note.objection(settings, changes, is_neighbour=is_neighbour, in_a_retake=False)
            if not why and is_intact(path):
                return True
        return False


def _is_on(tracer: Tracer, frame: int) -> bool:
    with tracer.looking_at(frame):
        return bool(tracer.depsgraph.view_layer_eval.use)
