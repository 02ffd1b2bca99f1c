"""Finding the samples at which Quell's error on some crops equals that of Blender's denoiser."""

import time
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes import names
from ...denoise_core.pipeline import denoise_still
from .. import session
from ..cycles import view
from ..cycles.history import history
from ..cycles.passes import DIFFUSE_DIRECT, GUIDES, wants_direct_light
from ..render.sampling import traced_samples
from ..render.scale import choose
from ..settings.estimate import set_samples
from ..settings.options import scene_options
from .crops import Crop, choose_crops, render_crop, working_copy

# The samples of the trials and the reference, as multiples of the scene's. Noise in the reference
# does no harm, since it adds the same to both denoisers' errors.
_TRIALS, _REFERENCE = (1 / 4, 1 / 2, 1), 4
# With fewer samples, tone mapping makes the noisy reference darker than a clean picture.
_LEAST_REFERENCE_SAMPLES = 128
# The pixels to ignore at a crop's edge, where the network lacks context.
_MARGIN = 6
# The lowest answer, as a share of the scene's samples, and the largest factor by which leaving out
# one crop may change it.
_FEWEST, _MOST_SPREAD = 1 / 8, 1.6
# The side of the crop that is timed: large enough for the denoisers to run at their usual speed.
_TIMED_SIDE = 384


def compare(scene: Any) -> Generator[float, None, tuple[int, float]]:
    """Find the samples that Quell needs, and the seconds that saves per frame. Yields progress."""
    present, count = scene.cycles.samples, scene.quell.subpixels
    trials = sorted({_whole_subpixels(present * share, count) for share in _TRIALS})
    if len(trials) < 2:
        raise _cannot_tell("The scene has too few samples to try fewer")
    most = max(present * _REFERENCE, _LEAST_REFERENCE_SAMPLES)
    runs = [("none", most), ("blender", present), *(("quell", samples) for samples in trials)]
    crops = choose_crops(scene, present / sum(samples for _, samples in runs))
    excess, spent = np.zeros((2, len(crops), len(trials)))
    with working_copy(scene) as copy:
        for index, crop in enumerate(crops):
            pictures: list[Array] = []
            times: list[float] = []
            for denoiser, samples in runs:
                yield (index + len(times) / len(runs)) / len(crops)
                set_samples(copy, samples, like=scene)
                copy.cycles.use_denoising = denoiser == "blender"
                copy.quell.enabled = denoiser == "quell"
                copy.cycles.seed = scene.cycles.seed ^ (denoiser == "none")
                pixels, seconds = render_crop(copy, crop)
                pictures.append(_as_seen(pixels, scene))
                times.append(seconds)
            blenders, *ours = (np.mean((each - pictures[0]) ** 2) for each in pictures[1:])
            excess[index] = np.subtract(ours, blenders)
            spent[index] = times[2:]
        samples = _whole_subpixels(equal_error_samples(trials, excess, present), count)
        set_samples(copy, samples, like=scene)
        extra = _extra_seconds(copy, crops[0].frame)

    rows, columns = view.region(scene)
    area, views = (rows.stop - rows.start) * (columns.stop - columns.start), view.view_names(scene)
    # Only the time per sample carries over to a frame: the rest of a crop's time is mostly set-up.
    a_sample = max(np.polyfit(trials, spent.mean(axis=0), 1)[0], 0) / crops[0].side ** 2
    return samples, float(
        len(views) * (a_sample * area * (present - samples) - np.polyval(extra, area))
    )


def _extra_seconds(copy: Any, frame: int) -> Array:
    """Measure how much longer Quell takes than Blender's denoiser: seconds per pixel, and fixed."""
    copy.quell.subpixels = max(choose(copy, layer).scale for layer in copy.view_layers if layer.use)
    with_direct_light = {each.name for each in copy.view_layers if wants_direct_light(copy, each)}
    set_samples(copy, copy.quell.subpixels**2, like=copy)
    copy.cycles.use_denoising = True
    sides, extra = (16, min(_TIMED_SIDE, *view.full_size(copy))), []
    for side in sides:
        seconds = []
        for is_ours in (False, True):
            copy.quell.enabled = is_ours
            seconds.append(render_crop(copy, Crop(frame, 0, 0, side))[1])
        extra.append(seconds[1] - seconds[0])
    extra[-1] += _direct_light_seconds(copy, with_direct_light)
    return np.polyfit(np.square(sides), extra, 1)


def _direct_light_seconds(copy: Any, layers: set[str]) -> float:
    """Measure what denoising direct light separately would add to the last crop in these layers.

    Tracing enough samples for that would take long, so the colour and the albedo stand in for it.
    """
    options, seconds = scene_options(copy), 0.0
    for whole in (each for each in history().slot(copy).subpixels.values() if each.layer in layers):
        if names.direct_light(passes := whole.passes):
            continue
        stand_ins = {DIFFUSE_DIRECT: passes["Combined"], "Diffuse Color": passes[GUIDES[0]]}
        for sign, buffers in (-1, whole), (1, replace(whole, passes={**passes, **stand_ins})):
            runner, start = session.runner(options), time.perf_counter()
            denoise_still(runner, options, buffers)
            seconds += sign * (time.perf_counter() - start)
            session.release()  # A render frees the memory too, so allocating it is timed.
    return seconds


def equal_error_samples(trials: list[int], excess: Array, present: int) -> float:
    """Fit the number of samples at which Quell's error equals that of Blender's denoiser.

    `excess` is Quell's squared error less Blender's, for each crop and trial.
    """

    def root(errors: Array) -> float:
        # A denoised picture's squared error falls about as one over the square root of its samples.
        slope, offset = np.polyfit(np.power(trials, -0.5), errors.sum(axis=0), 1)
        if slope <= 0:
            raise _cannot_tell("More samples do not make the crops cleaner")
        return min(float(slope / offset) ** 2, present) if offset < 0 else present

    if np.abs(excess).max() < 1e-9:
        raise _cannot_tell("The crops have no noise")
    samples = root(excess)
    others = [root(np.delete(excess, index, 0)) for index in range(len(excess))]
    if max(others) > _MOST_SPREAD * samples or samples > _MOST_SPREAD * min(others):
        raise _cannot_tell("The parts of the picture disagree too much")
    return max(samples, present * _FEWEST)


def _whole_subpixels(samples: float, count: int) -> int:
    return traced_samples(round(samples), count or 2)


def _as_seen(pixels: Array, scene: Any) -> Array:
    margin = min(_MARGIN, pixels.shape[1] // 4)
    inside = slice(margin, pixels.shape[1] - margin)
    light = np.nan_to_num(pixels[:, inside, inside, :3]).clip(0, 1e6)
    light *= 2**scene.view_settings.exposure
    toned: Array = (light / (1 + light)) ** (1 / 2.2)
    return toned


def _cannot_tell(reason: str) -> QuellError:
    return QuellError(f"Quell cannot tell how many samples it needs. {reason}.")
