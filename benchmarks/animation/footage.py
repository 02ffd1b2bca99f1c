"""All that is rendered of a shot. It is kept in a folder, so that only denoising is repeated."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.pipeline import Failed, denoise_frames

from ..gallery.comparison import exposure_of
from ..quality.renders import render
from .shots import JUDGED, LOCKED, Shot
from .traces import RADIUS, as_frames, trace

SAMPLES = 16
# Pixels around a crop that are denoised but not judged, since a real frame goes on there.
_MARGIN = 16


class Footage:
    def __init__(self, folder: Path, shot: Shot) -> None:
        path = folder / f"{shot.name}.npz"
        if not path.exists():
            np.savez(path, **_render(shot, path.with_suffix(".exr")))
        self.shot, self._arrays = shot, dict(np.load(path))
        self.references = self._seen(self._arrays["references"])
        """Two, with noise of their own, of each judged frame."""
        self.fixed_seed, self.animated_seed = self._seen(self._arrays["blender"])
        """What Blender's denoiser makes of the judged frames."""
        self.vectors = self._arrays["vectors"]

    def denoised(self, subpixels: int, radius: int) -> Any:
        """Each frame that has all its neighbours, the judged ones first."""
        prefix = f"{subpixels} "
        traced = {
            n.removeprefix(prefix): a for n, a in self._arrays.items() if n.startswith(prefix)
        }
        return self._seen(denoised(traced, self._arrays["blender"].shape[-2], radius))

    def _seen(self, images: Array) -> Any:
        margin = (images.shape[-2] - self.shot.size[0]) // 2
        inside = slice(margin, -margin or None)
        return self._arrays["exposure"] * images[..., inside, inside, :]


def denoised(traced: Mapping[str, Array], width: int, radius: int) -> Array:
    frames, options, images = as_frames(traced, width), Options.of(temporal=radius), []
    wanted = range(RADIUS, len(frames) - RADIUS)
    for outcome in denoise_frames(Runner(options), options, frames, wanted=wanted):
        if isinstance(outcome, Failed):
            raise outcome.error
        images.append(outcome.passes["color"])
    return np.stack(images)


def rendered(
    scene: Any, path: Path, numbers: Iterable[int], samples: int, name: str = "Combined", **how: Any
) -> Array:
    """One pass of these frames, without Quell."""
    images = []
    for number in numbers:
        scene.frame_set(number)
        render(scene, path, samples, (scene.render.resolution_x, scene.render.resolution_y), **how)
        images.append(np.array(read_passes(path)[scene.view_layers[0].name, ""][name]))
    return np.stack(images)


def _render(shot: Shot, path: Path) -> dict[str, Any]:
    scene, is_locked = shot.build(), shot in LOCKED
    settings, cycles = scene.render, scene.cycles
    if not settings.use_border:
        settings.resolution_x, settings.resolution_y = shot.size
    settings.use_persistent_data, cycles.use_adaptive_sampling = True, False
    cycles.use_animated_seed, judged = False, JUDGED[:1] if is_locked else JUDGED
    references = [
        rendered(scene, path, judged, shot.reference_samples, denoise=False, seed=seed)
        for seed in (0, 1)
    ]
    arrays = {"references": np.stack(references), "exposure": exposure_of(scene)}

    blur, settings.use_motion_blur = settings.use_motion_blur, False
    settings.use_persistent_data, scene.view_layers[0].use_pass_vector = False, True
    (arrays["vectors"],) = rendered(scene, path, JUDGED[1:], 1, "Vector", denoise=False)
    settings.use_motion_blur, scene.view_layers[0].use_pass_vector = blur, False
    settings.use_persistent_data = True

    for axis in "xy":
        step = _MARGIN / getattr(settings, f"resolution_{axis}")
        for name, sign in ((f"border_min_{axis}", -1), (f"border_max_{axis}", 1)):
            setattr(settings, name, getattr(settings, name) + sign * step)
    theirs = []
    for cycles.use_animated_seed in (False, True):
        theirs.append(rendered(scene, path, JUDGED, SAMPLES, denoise=True))
    arrays["blender"] = np.stack(theirs)

    # A pulse would show within one round of the frames' turns.
    numbers = range(JUDGED[0], JUDGED[1] + 2 * RADIUS + 1) if is_locked else JUDGED
    for subpixels in shot.subpixels:
        traced = trace(scene, numbers, SAMPLES, subpixels)
        arrays |= {f"{subpixels} {role}": each for role, each in traced.items()}
    return arrays
