"""The pipeline of all features: denoise a frame's parts, blend them over time, and make passes."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from .backends import EXTERNAL
from .backends.protocol import DeviceError, Image
from .correct.steps import denoise_parts, put_back
from .errors import Cancelled, NoMemoryError, OptionError, QuellError, enough_memory
from .filter.arrays import Array
from .filter.runner import Runner
from .monitor import QUIET, Monitor, Progress
from .options import Options
from .passes.buffers import RenderBuffers
from .passes.selection import warn_of_unknown_passes
from .temporal.neighbours import blend_over_time, start_comparing
from .temporal.prepared import PreparedFrame, prepare
from .temporal.window import Window, WindowFrame, windows


@dataclass(frozen=True, eq=False)
class Denoised:
    buffers: RenderBuffers
    passes: Mapping[str, Image]
    """The passes to replace, each with the shape of the original at the output's size."""
    warnings: tuple[str, ...] = ()
    backend: str = ""
    """The name and the hardware of the back end that did the denoising."""
    unblended: Image | None = None
    """With temporal denoising, the colour as it was denoised alone."""

    @cached_property
    def noisy(self) -> Mapping[str, Array]:
        """All passes at the output's size, before denoising."""
        # The frame's neighbours are to have no bearing on its noisy passes.
        clean = self.passes[self.buffers.roles.color] if self.unblended is None else self.unblended
        return self.buffers.with_own_noise(clean)


@dataclass(frozen=True, eq=False)
class Failed:
    buffers: RenderBuffers
    error: QuellError


def _denoise(
    runner: Runner, options: Options, window: Window, monitor: Monitor
) -> dict[str, Image]:
    buffers = window.own.buffers
    # The time that each step takes, relative to denoising one frame with the networks.
    costs = [len(window.waiting), 1.3 * bool(options.temporal), 0.5 * (options.mattes == "denoise")]
    alone, over_time, mattes = monitor.split(costs)

    if options.temporal:
        # Quell's CPU kernel already uses every thread that the options allow.
        if runner.backend.name in EXTERNAL:
            start_comparing(window)
        waiting = window.waiting
        for frame, step in zip(waiting, alone.split([1] * len(waiting)), strict=True):
            _denoise_ahead(runner, options, frame, step)
        cleaned = blend_over_time(runner, window, over_time)
    else:
        cleaned = denoise_parts(runner, options, buffers, alone)
    passes = put_back(runner, options, buffers, cleaned, mattes)
    warn_of_unknown_passes(buffers, options.passes, monitor)
    return passes


def _denoise_ahead(runner: Runner, options: Options, frame: WindowFrame, step: Monitor) -> None:
    """Denoise a frame without its neighbours, and store the result for all windows it is in."""
    monitor = replace(step, warn=frame.warnings.append)
    try:
        cleaned = denoise_parts(runner, options, frame.buffers, monitor)
        frame.prepared = prepare(frame.buffers, cleaned, monitor)
    # These errors are no fault of the frame. Leaving it out as a neighbour would make the other
    # frames' pixels depend on the machine.
    except (Cancelled, DeviceError, NoMemoryError):
        raise
    except QuellError as error:
        frame.prepared = error.with_traceback(None)


def denoise_window(
    runner: Runner, options: Options, window: Window, progress: Progress = QUIET.progress
) -> Denoised:
    """Denoise the window's own frame with its neighbours. Raise `QuellError` if that fails."""
    if options.temporal and options.lightmap == "directional":
        raise OptionError("A directional lightmap has no temporal denoising. Set temporal to 0.")
    window.use(options)
    monitor = Monitor(progress, window.own.warnings.append)
    with enough_memory():
        passes = runner.attempt(lambda: _denoise(runner, options, window, monitor), monitor)
    warnings = tuple(dict.fromkeys(window.own.warnings))
    own = window.own.prepared
    unblended = own.cleaned[own.parts.color].clean if isinstance(own, PreparedFrame) else None
    return Denoised(window.own.buffers, passes, warnings, runner.description, unblended)


def denoise_still(
    runner: Runner, options: Options, buffers: RenderBuffers, progress: Progress = QUIET.progress
) -> Denoised:
    window = Window(WindowFrame(buffers))
    return denoise_window(runner, replace(options, temporal=0), window, progress)


def denoise_frames(
    runner: Runner,
    options: Options,
    frames: Iterable[RenderBuffers],
    progress: Progress = QUIET.progress,
    *,
    step: int = 1,
    wanted: Container[int] | None = None,
) -> Iterator[Denoised | Failed]:
    """Denoise the frames of a shot, and yield their outcomes in order, including failures.

    Frame numbers rise by `step`; layers and views may be interleaved. Those that are not `wanted`
    are only neighbours. The stream is read only as far ahead as `options.temporal` needs.
    `progress` starts again for each frame.
    """
    for window in windows(frames, options.temporal, step, wanted):
        try:
            yield denoise_window(runner, options, window, progress)
        except (Cancelled, OptionError):
            raise
        except QuellError as error:  # The traceback would keep the frame's arrays alive.
            yield Failed(window.own.buffers, error.with_traceback(None))
        del window  # Let its frames be freed before the next one is read.
