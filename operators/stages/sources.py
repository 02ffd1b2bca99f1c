"""Finding the trace files from which a frame is finished, or the reason why it cannot be."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ...denoise_core.batch.sequences import in_words
from ...denoise_core.errors import QuellError
from ...denoise_core.files.image import Header, read_header
from ...denoise_core.files.traces import TraceNote, note_of, peek_note
from ..cycles.passes import NOISY, NOISY_CATCHER, is_denoised, subpixel_passes
from ..cycles.tracer import Tracer
from ..render.frames import shot_of
from .folder import TraceFolder, is_keyed
from .render_settings import render_settings
from .scene_state import SceneState


@dataclass(frozen=True)
class Source:
    header: Header
    note: TraceNote
    is_older: bool
    """Whether the file is from before a retake of other frames."""


class Sources:
    def __init__(self, scene: Any, folder: TraceFolder, present: SceneState) -> None:
        self._scene, self._folder, self._present = scene, folder, present

    def of(self, tracer: Tracer) -> dict[int, Source]:
        """Return the trace files of the frame and its neighbours, all from one scene state."""
        layer, frame = tracer.layer, tracer.scene.frame_current
        own = self._vetted(tracer, self._folder.files(layer.name, frame)[0], frame)
        found = {frame: own}
        for number in {*own.note.window(self._radius(layer))} - {frame}:
            if source := self._neighbour(tracer, own, number):
                found[number] = source
        return found

    def takes(self, frame: int) -> dict[str, dict[int, str]] | None:
        """Return by layer the takes that `of` would give, without going to the frame.

        Return None if `of` would fail, or if that cannot be known without going there.
        """
        takes = {}
        for layer in (each for each in self._scene.view_layers if each.use or is_keyed(each)):
            own = self._folder.note(layer.name, frame)
            if is_keyed(layer) and (not own or own.is_handle):
                continue
            if not own or not self._may_stay(own):
                return None
            near = (
                (number, peek_note(path))
                for number in own.window(self._radius(layer))
                for path in reversed(self._folder.files(layer.name, number))
            )
            takes[layer.name] = {
                n: note.take for n, note in near if note and note.state == own.state
            }
        return takes

    @property
    def has_retakes(self) -> bool:
        return bool(self._retaken)

    def summary(self, layer: str) -> str:
        """Say which frames are from which state of the scene."""
        names: dict[str, str] = {}
        frames = defaultdict(list)
        for number, note in self._notes(layer).items():
            frames[names.setdefault(note.state, note.origin)].append(number)
        return "; ".join(f"{in_words(numbers)} from {name}" for name, numbers in frames.items())

    def _radius(self, layer: Any) -> int:
        return int(self._scene.quell.temporal) if is_denoised(self._scene, layer) else 0

    @cached_property
    def _retaken(self) -> dict[int, str]:
        return self._folder.retakes.states()

    def _may_stay(self, note: TraceNote) -> bool:
        state = self._present.state
        is_in_a_retake = state in self._retaken.values() and self._retaken.get(note.frame) != state
        return note.state in ("", state) or is_in_a_retake

    def _retake(self, tracer: Tracer) -> str | None:
        """Return the state under which a retake of the present scene was asked for, or None."""
        if self._present.state in self._retaken.values():
            return self._present.state
        # A run's state includes what handlers set up last, so compare a retaken frame instead.
        for state, frame in {state: frame for frame, state in self._retaken.items()}.items():
            note = self._folder.note(tracer.layer.name, frame)
            if note and note.state == state and not self._present.changes(note, tracer):
                return state
        return None

    def _neighbour(self, tracer: Tracer, own: Source, number: int) -> Source | None:
        """Return a neighbour's trace file from the same state of the scene as the frame's own.

        A frame from before a retake gets None if retakes have replaced that neighbour for good.
        """
        first, *others = self._folder.files(tracer.layer.name, number)
        for path in filter(Path.exists, (first, *others)):
            with suppress(QuellError):
                source = self._vetted(tracer, path, number, may_be_older=own.is_older)
                if not own.is_older or (source.is_older and source.note.state == own.note.state):
                    return source
        source = self._vetted(tracer, first, number, may_be_older=own.is_older)
        return None if own.is_older else source

    def _vetted(self, tracer: Tracer, path: Path, number: int, may_be_older: bool = True) -> Source:
        """Read a trace file's header, and check that it fits the scene or predates a retake."""
        header, note = _read(path, number)
        changes, is_own = self._present.changes(note, tracer), number == tracer.scene.frame_current
        retake = self._retake(tracer) if may_be_older and (changes or not note.state) else None
        is_retaken = self._retaken.get(number) == retake and path.parent == self._folder.path
        is_older = bool(retake) and not is_retaken

        settings = render_settings(tracer.scene, tracer.layer)
        objection = partial(note.objection, is_neighbour=not is_own, in_a_retake=is_older)
        # Settings and passes come first, since they name the cause more exactly than the state.
        why = objection(settings, []) or _lacking_passes(tracer, note) or objection({}, changes)
        if not why:
            return Source(header, note, is_older)
        if changes and not is_older and not (is_own and note.is_handle):
            raise QuellError(f"{path} {why}. {self._advice(tracer.layer.name, note)}")
        raise QuellError(f"{path} {why}. Trace frame {number} again.")

    def _advice(self, layer: str, stale: TraceNote) -> str:
        alike = [n for n, note in self._notes(layer).items() if note.state == stale.state]
        return (
            f"Trace {in_words(alike or [stale.frame])} again. To change some frames on purpose and "
            "keep the others, trace those with Retake Frames or QUELL_STAGE=retake."
        )

    def _notes(self, layer: str) -> dict[int, TraceNote]:
        notes = {number: self._folder.note(layer, number) for number in shot_of(self._scene)}
        return {number: note for number, note in notes.items() if note and not note.is_handle}


def _read(path: Path, number: int) -> tuple[Header, TraceNote]:
    if not path.exists():
        raise QuellError(f"{path} is missing. Trace frame {number}.")
    if not (note := note_of(header := read_header(path))):
        raise QuellError(f"{path} is no trace file. Trace frame {number} again.")
    if note.frame != number:
        raise QuellError(f"{path} holds frame {note.frame}. Trace frame {number} again.")
    return header, note


def _lacking_passes(tracer: Tracer, note: TraceNote) -> str | None:
    # Quell adds these passes itself, and can do without them.
    spare = {NOISY, NOISY_CATCHER, *subpixel_passes(tracer.scene, tracer.layer)}
    spare |= set() if tracer.layer.use_pass_vector else {"Vector"}
    traced = {name for _, name, *_ in note.parts}
    lacking = next(iter(tracer.views.values())).keys() - traced - spare
    return f"was traced without {', '.join(sorted(lacking))}" if lacking else None
