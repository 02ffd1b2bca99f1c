"""One frame's outcome, from its window."""

from dataclasses import replace

from ...backends.protocol import Image
from ...errors import Cancelled, NoMemoryError, QuellError, enough_memory
from ...filter.runner import Runner
from ...monitor import Monitor
from ...options import Options
from ..still import denoise_parts
from .motion import locate
from .picture import steady_pictures
from .prepared import PreparedFrame, prepare
from .seeds import share_their_noise
from .window import Window, WindowFrame

# Of the time that denoising a frame takes.
_STEADYING_COST = 0.5


def denoise_steady(
    runner: Runner, options: Options, window: Window, monitor: Monitor
) -> dict[str, Image]:
    """The passes to replace. Whichever frames of the window are new meet the network first."""
    everyone = [window.own, *window.neighbours]
    *steps, last = monitor.split([*(each.prepared is None for each in everyone), _STEADYING_COST])
    own = _prepared(runner, options, window.own, steps[0])
    if isinstance(own, QuellError):
        raise own
    for number in window.missing:
        monitor.warn(_left_out(number, "It is missing."))
    usable = []
    for member, step in zip(window.neighbours, steps[1:], strict=True):
        other = _prepared(runner, options, member, step)
        if isinstance(other, NoMemoryError):  # The frame would depend on the machine.
            raise other
        if isinstance(other, QuellError):
            monitor.warn(_left_out(member.frame.number, str(other)))
        elif mismatch := _mismatch(own, other):
            monitor.warn(_left_out(other.number, mismatch))
        else:
            usable.append(other)
    if usable and share_their_noise(own, usable[0]):
        monitor.warn(
            "The frames share their noise, so neighbours gain them little. "
            "Render each frame with another seed (in Cycles: Use Animated Seed)."
        )
    return own.denoised.finish(steady_pictures(runner, own, locate(own, usable), last))


def _prepared(
    runner: Runner, options: Options, member: WindowFrame, step: Monitor
) -> PreparedFrame | QuellError:
    if member.prepared is None:
        monitor = replace(step, warn=member.warnings.append)
        try:
            with enough_memory():
                denoised = denoise_parts(runner, options, member.frame, monitor)
                member.prepared = prepare(member.frame, denoised, monitor)
        except Cancelled:
            raise
        except QuellError as error:
            member.prepared = error
    return member.prepared


def _mismatch(own: PreparedFrame, other: PreparedFrame) -> str | None:
    if other.size != own.size:
        return "It has {1} x {0} pixels, not {3} x {2}.".format(*other.size, *own.size)
    if len(other.guides) != len(own.guides):
        return "It has other guide passes."
    if other.frame.pixel_filter != own.frame.pixel_filter:
        return "It has other subpixels."
    return None


def _left_out(number: int, reason: str) -> str:
    return f"Frame {number} is left out as a neighbour. {reason}"
