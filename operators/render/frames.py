"""Which frames a run renders, and which the whole shot has. Blender gives a render neither."""

import re
import sys
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import bpy

from .. import session
from ..cycles.render import Render

_FRAME_FLAGS = "-f", "--render-frame"
_FRAMES = re.compile(r"([+-]?\d+)(?:\.\.([+-]?\d+))?")


class _SavedRanges(dict[Any, tuple[int, int]]):
    """Each scene's first and last frame as saved in the file, before a farm narrows the range."""


def frames_of(render: Render) -> Sequence[int]:
    """Return the run's frames: all that `--render-frame` lists, or else the scene's range."""
    scene = render.scene
    usual = range(scene.frame_start, scene.frame_end + 1, scene.frame_step)
    return listed_frames(render) or usual


def listed_frames(render: Render) -> list[int]:
    """List the frames of `--render-frame`, or none if another argument may change the scene."""
    if render.by_script or not bpy.app.background:
        return []
    words = list(takewhile(lambda word: word != "--", sys.argv))
    start = next((at for at, word in enumerate(words) if word in _FRAME_FLAGS), len(words))
    if {*words[start::2]} - {*_FRAME_FLAGS} or {"-a", "--render-anim"} & {*words}:
        return []
    spans = _FRAMES.findall(",".join(words[start + 1 :: 2]))
    return [
        frame
        for first, last in spans
        for frame in range(_frame(render.scene, first), _frame(render.scene, last or first) + 1)
    ]


def per_run(render: Render, kind: Callable[[], session.State]) -> session.State:
    """Return state that lasts a whole run, in which each `--render-frame` frame is one render."""
    return session.per_file(kind) if listed_frames(render) else kind()


def shot_of(scene: Any) -> range:
    """Return the frames that all tasks of a farm render together."""
    now = scene.frame_start, scene.frame_end
    first, last = session.per_file(_SavedRanges).get(scene.session_uid, now)
    first = now[0] - max(now[0] - first, 0) // scene.frame_step * scene.frame_step
    return range(first, max(last, now[1]) + 1, scene.frame_step)


def shot_field(scene: Any) -> dict[str, str]:
    """Return the metadata by which a review knows which frames should be there."""
    from ...denoise_core.files.record import SHOT_FIELD

    shot = shot_of(scene)
    return {SHOT_FIELD: f"{shot[0]}-{shot[-1]}x{shot.step}"}


def handles_of(frame: int, shot: range, radius: int) -> list[int]:
    """List a frame's handles: the neighbours outside the shot that are traced along with it."""

    def nearest(number: int) -> int:
        index = (number - shot.start + (shot.step - 1) // 2) // shot.step
        return shot[min(max(index, 0), len(shot) - 1)]

    near = (n for n in range(frame - radius, frame + radius + 1) if n != frame and n not in shot)
    return [each for each in near if frame not in shot or nearest(each) == frame]


def _frame(scene: Any, word: str) -> int:
    """Parse a frame as Blender does, where a sign counts from the first or the last frame."""
    return int({"+": scene.frame_start, "-": scene.frame_end + 1}.get(word[0], 0) + int(word))


def _note_ranges(*_: object) -> None:
    """Remember the saved frame ranges of scenes with Temporal, if Blender has no window.

    In a window, and if a script turns Temporal on, the shot is the scene's current range.
    """
    ranges = session.per_file(_SavedRanges)
    ranges.clear()
    scenes: Any = bpy.data.scenes if bpy.app.background and bpy.data.filepath else ()
    ranges.update({s.session_uid: (s.frame_start, s.frame_end) for s in scenes if s.quell.temporal})


handlers = {"load_post": _note_ranges, "save_post": _note_ranges}
