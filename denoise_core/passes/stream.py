"""The one road: every entry point denoises by calling `denoise_frames`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..backends.protocol import Image
from ..errors import Cancelled, OptionError, QuellError, enough_memory
from ..filter.runner import Runner
from ..monitor import QUIET, Monitor, Progress
from ..options import Options
from .frame import Denoised, Failed, Frame
from .mattes import denoise_mattes
from .names import unknown_to_all
from .still import denoise_alone
from .strokes import with_strokes
from .temporal.steady import denoise_steady
from .temporal.window import Window, windows


def denoise_frames(
    runner: Runner, options: Options, frames: Iterable[Frame], progress: Progress = QUIET.progress
) -> Iterator[Denoised | Failed]:
    """An outcome for each frame, in the order given. One that fails does not stop the rest.

    Frames come in rising order of their numbers; layers and views may be interleaved. The stream
    is read only as far ahead as `options.temporal` needs. `progress` starts again for each frame.
    """
    if options.temporal and options.lightmap == "directional":
        raise OptionError("A directional lightmap cannot be steadied. Set temporal to 0.")
    for window in windows(frames, options.temporal):
        frame, warnings = window.own.frame, window.own.warnings
        monitor = Monitor(progress, warnings.append)
        try:
            with enough_memory():
                passes = _denoise(runner, options, window, monitor)
        except Cancelled:
            raise
        except QuellError as error:
            # Its traceback would keep the frame's arrays.
            yield Failed(frame, error.with_traceback(None))
        else:
            yield Denoised(frame, passes, tuple(dict.fromkeys(warnings)), runner.description)
            del passes
        del window, frame  # Not to hold them while the next is read.


def _denoise(
    runner: Runner, options: Options, window: Window, monitor: Monitor
) -> dict[str, Image]:
    frame = window.own.frame
    light, mattes = monitor.split([1, 0.5 * (options.mattes == "denoise")])
    if options.temporal:
        passes = denoise_steady(runner, options, window, light)
    else:
        passes = denoise_alone(runner, options, frame, light)
    if options.mattes == "denoise":
        passes |= denoise_mattes(runner, options, frame, passes[frame.roles.color], mattes)
    passes[frame.roles.color] = with_strokes(frame, passes[frame.roles.color])
    if unknown := unknown_to_all(frame, options.passes):
        monitor.warn(
            f"These passes stay noisy, since Quell cannot tell what they hold: "
            f"{', '.join(unknown)}. If one holds light, name it: all,{unknown[0]}"
        )
    return passes


def denoise_still(
    runner: Runner, options: Options, frame: Frame, progress: Progress = QUIET.progress
) -> Denoised:
    """A stream of one frame, whose failure is raised."""
    (outcome,) = denoise_frames(runner, replace(options, temporal=0), [frame], progress)
    if isinstance(outcome, Failed):
        raise outcome.error
    return outcome
