"""Which frames a run renders, and which the whole shot has. Blender tells a render neither."""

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
    """By scene, its first and last frame in the file. A farm narrows them to each task's."""


def frames_of(render: Render) -> Sequence[int]:
    """Those of this animation, and of the others that one `--render-frame` starts."""
    scene = render.scene
    usual = range(scene.frame_start, scene.frame_end + 1, scene.frame_step)
    return listed_frames(render) or usual


def listed_frames(render: Render) -> list[int]:
    """Those of `--render-frame`, unless another argument may change the scene between them."""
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
    """State for all of a run. Blender makes a render of each frame that `--render-frame` lists."""
    return session.per_file(kind) if listed_frames(render) else kind()


def shot_of(scene: Any) -> range:
    """The frames that all tasks of a farm render together."""
    now = scene.frame_start, scene.frame_end
    first, last = session.per_file(_SavedRanges).get(scene.session_uid, now)
    first = now[0] - max(now[0] - first, 0) // scene.frame_step * scene.frame_step
    return range(first, max(last, now[1]) + 1, scene.frame_step)


def shot_field(scene: Any) -> dict[str, str]:
    """The metadata by which a review knows which frames should be there."""
    from ...denoise_core.files.record import SHOT_FIELD

    shot = shot_of(scene)
    return {SHOT_FIELD: f"{shot[0]}-{shot[-1]}x{shot.step}"}


def handles_of(frame: int, shot: range, radius: int) -> list[int]:
    """The neighbours that are traced along with a frame, since they are no frames of the shot."""

    def nearest(number: int) -> int:
        index = (number - shot.start + (shot.step - 1) // 2) // shot.step
        return shot[min(max(index, 0), len(shot) - 1)]

    near = (n for n in range(frame - radius, frame + radius + 1) if n != frame and n not in shot)
    return [each for each in near if frame not in shot or nearest(each) == frame]


def _frame(scene: Any, word: str) -> int:
    """A sign counts from the first or the last frame."""
    return int({"+": scene.frame_start, "-": scene.frame_end + 1}.get(word[0], 0) + int(word))


def _note_ranges(*_: object) -> None:
    """In a window, and in a script that turns Temporal on, the range is the shot as it stands."""
    ranges = session.per_file(_SavedRanges)
    ranges.clear()
    scenes: Any = bpy.data.scenes if bpy.app.background and bpy.data.filepath else ()
    ranges.update({s.session_uid: (s.frame_start, s.frame_end) for s in scenes if s.quell.temporal})


handlers = {"load_post": _note_ranges, "save_post": _note_ranges}
