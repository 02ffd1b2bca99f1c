"""Blending a frame with those of its neighbours that fit it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import takewhile

from ..correct.steps import CleanedFrame
from ..errors import QuellError
from ..filter.runner import Runner
from ..monitor import Monitor
from .neighbourhood import Neighbourhood
from .picture import blend_pictures
from .prepared import PreparedFrame
from .seeds import share_their_noise
from .window import Window


def start_comparing(window: Window) -> None:
    """Begin to compare the frame with the neighbours that are denoised, on another thread.

    Call it when a graphics card is about to trace or denoise the remaining ones.
    """
    own, ready = window.own.prepared, []
    if window.own.comparing or not isinstance(own, PreparedFrame):
        return
    # A neighbour's motion continues that of the next closer one, so none may be skipped.
    for other in takewhile(bool, (each.prepared for each in window.neighbours)):
        if isinstance(other, PreparedFrame) and not _mismatch(own, other):
            ready.append(other)

    def compared() -> Neighbourhood:
        near = Neighbourhood(own)
        near.add(ready)
        near.compare_ahead()
        return near

    pool = ThreadPoolExecutor(1, "quell")
    window.own.comparing = pool.submit(compared)
    pool.shutdown(wait=False)


def blend_over_time(runner: Runner, window: Window, monitor: Monitor) -> CleanedFrame:
    begun, window.own.comparing = window.own.comparing, None
    own = window.own.prepared
    if isinstance(own, QuellError):
        raise own
    assert own
    left_out, usable = dict.fromkeys(window.missing, "It is missing."), []
    for frame in window.neighbours:
        other = frame.prepared
        if not isinstance(other, PreparedFrame):
            left_out[frame.buffers.number] = str(other)
        elif mismatch := _mismatch(own, other):
            left_out[other.number] = mismatch
        else:
            usable.append(other)
    for number, reason in left_out.items():
        monitor.warn(f"Frame {number} is left out as a neighbour. {reason}")
    if usable and share_their_noise(own, usable[0]):
        monitor.warn(
            "The frames share their noise, so neighbours gain them little. "
            "Render each frame with another seed (in Cycles: Use Animated Seed)."
        )
    near = begun.result() if begun else Neighbourhood(own)
    near.add(usable)
    blended = blend_pictures(runner, near, monitor)
    cleaned = {name: replace(each, clean=blended[name]) for name, each in own.cleaned.items()}
    return CleanedFrame(own.parts, own.findings, cleaned)


def _mismatch(own: PreparedFrame, other: PreparedFrame) -> str | None:
    if other.size != own.size:
        return "It has {1} x {0} pixels, not {3} x {2}.".format(*other.size, *own.size)
    if len(other.guides) != len(own.guides):
        return "It has other guide passes."
    if other.parts.guidance.pixel_filter != own.parts.guidance.pixel_filter:
        return "It has other subpixels."
    return None
