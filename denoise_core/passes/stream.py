"""The one road: every entry point denoises by calling `denoise_frames`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..errors import Cancelled, QuellError
from ..filter.runner import Runner
from ..monitor import QUIET, Monitor, Progress
from ..options import Options
from .frame import Denoised, Failed, Frame
from .still import denoise_alone


def denoise_frames(
    runner: Runner, options: Options, frames: Iterable[Frame], progress: Progress = QUIET.progress
) -> Iterator[Denoised | Failed]:
    """An outcome for each frame, in the order given. One that fails does not stop the rest.

    Frames come in rising order of their numbers; layers and views may be interleaved. The stream
    is read only as far ahead as `options.temporal` needs. `progress` starts again for each frame.
    """
    for frame in frames:
        if frame.neighbour_only:
            continue
        try:
            yield _denoise_alone(runner, options, frame, progress)
        except Cancelled:
            raise
        except QuellError as error:
            yield Failed(frame, error)


def denoise_still(
    runner: Runner, options: Options, frame: Frame, progress: Progress = QUIET.progress
) -> Denoised:
    """A stream of one frame, whose failure is raised."""
    (outcome,) = denoise_frames(runner, replace(options, temporal=0), [frame], progress)
    if isinstance(outcome, Failed):
        raise outcome.error
    return outcome


def _denoise_alone(runner: Runner, options: Options, frame: Frame, progress: Progress) -> Denoised:
    warnings = list[str]()
    passes = denoise_alone(runner, options, frame, Monitor(progress, warnings.append))
    return Denoised(frame, passes, tuple(dict.fromkeys(warnings)))
