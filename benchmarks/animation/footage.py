"""The renders of a shot, cached in a folder so that only the denoising is repeated."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from denoise_core.files.passes import read_passes
from denoise_core.filter.arrays import Array
from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.pipeline import Failed, denoise_frames

from ..gallery.comparison import exposure_of
from ..quality.renders import render
from .shots import SCORED_FRAMES, STILL, Shot
from .traces import RADIUS, as_frames, trace

SAMPLES = 16
# Pixels around a crop that are denoised but not scored. They give the context of a full frame.
_MARGIN = 16


class Footage:
    """A shot's references and traces, each rendered on first use."""

    def __init__(self, folder: Path, shot: Shot) -> None:
        self.shot, self.folder = shot, folder

    @property
    def references(self) -> Any:
        """Two references of each scored frame, with independent noise."""
        return self._seen(self._without_quell["references"])

    @property
    def by_blender(self) -> Any:
        """The scored frames from Blender's denoiser, with a fixed and with an animated seed."""
        return self._seen(self._without_quell["blender"])

    @property
    def vectors(self) -> Array:
        return self._without_quell["vectors"]

    def traced(self, subpixels: int, radius: int = RADIUS) -> list[RenderBuffers]:
        """Return the scored frames and their neighbours, as the add-on traces them."""
        # A still shot gets a full cycle of the frames' samples, so that any pulsing shows.
        numbers = range(
            SCORED_FRAMES[0], SCORED_FRAMES[1] + 1 + (2 * radius if self.shot in STILL else 0)
        )
        arrays = self._kept(
            f"{self.shot.name} {subpixels} {radius}",
            lambda _: trace(_widened(_scene_of(self.shot)), numbers, SAMPLES, subpixels, radius),
        )
        return as_frames(arrays)

    def denoised(self, subpixels: int, radius: int) -> Any:
        """Denoise each frame that has all its neighbours. A radius of 0 turns Temporal off."""
        frames = self.traced(subpixels, radius or RADIUS)
        return self._seen(denoised(frames, radius, handles=radius or RADIUS))

    @cached_property
    def _without_quell(self) -> dict[str, Array]:
        return self._kept(self.shot.name, partial(_render, self.shot))

    def _kept(self, name: str, make: Callable[[Path], dict[str, Any]]) -> dict[str, Array]:
        path = self.folder / f"{name}.npz"
        if not path.exists():
            np.savez(path, **make(path.with_suffix(".exr")))
        return dict(np.load(path))

    def _seen(self, images: Array) -> Any:
        margin = (images.shape[-2] - self.shot.size[0]) // 2
        inside = slice(margin, -margin or None)
        return self._without_quell["exposure"] * images[..., inside, inside, :]


def denoised(frames: Sequence[RenderBuffers], radius: int, handles: int) -> Array:
    """Return the frames' denoised colour, leaving out `handles` frames at each end."""
    options, images = Options.of(temporal=radius), []
    wanted = [each.number for each in frames[handles:-handles]]
    for outcome in denoise_frames(Runner(options), options, frames, wanted=wanted):
        if isinstance(outcome, Failed):
            raise outcome.error
        images.append(outcome.passes[outcome.buffers.roles.color])
    return np.stack(images)


def rendered(
    scene: Any, path: Path, numbers: Iterable[int], samples: int, name: str = "Combined", **how: Any
) -> Array:
    """Render the given frames without Quell, and return one pass of each."""
    images = []
    for number in numbers:
        scene.frame_set(number)
        render(scene, path, samples, (scene.render.resolution_x, scene.render.resolution_y), **how)
        images.append(np.array(read_passes(path)[scene.view_layers[0].name, ""][name]))
    return np.stack(images)


def _scene_of(shot: Shot) -> Any:
    scene = shot.build()
    if not scene.render.use_border:
        scene.render.resolution_x, scene.render.resolution_y = shot.size
    scene.render.use_persistent_data, scene.cycles.use_adaptive_sampling = True, False
    scene.cycles.use_animated_seed = False
    return scene


def _widened(scene: Any) -> Any:
    """Widen the scene's render region by the margin."""
    for axis in "xy":
        step = _MARGIN / getattr(scene.render, f"resolution_{axis}")
        for name, sign in ((f"border_min_{axis}", -1), (f"border_max_{axis}", 1)):
            setattr(scene.render, name, getattr(scene.render, name) + sign * step)
    return scene


def _render(shot: Shot, path: Path) -> dict[str, Any]:
    scene, scored = _scene_of(shot), SCORED_FRAMES[:1] if shot in STILL else SCORED_FRAMES
    settings, cycles = scene.render, scene.cycles
    references = [
        rendered(scene, path, scored, shot.reference_samples, denoise=False, seed=seed)
        for seed in (0, 1)
    ]
    arrays = {"references": np.stack(references), "exposure": exposure_of(scene)}

    blur, settings.use_motion_blur = settings.use_motion_blur, False
    settings.use_persistent_data, scene.view_layers[0].use_pass_vector = False, True
    (arrays["vectors"],) = rendered(scene, path, SCORED_FRAMES[1:], 1, "Vector", denoise=False)
    settings.use_motion_blur, scene.view_layers[0].use_pass_vector = blur, False
    settings.use_persistent_data = True

    theirs = []
    _widened(scene)
    for cycles.use_animated_seed in (False, True):
        theirs.append(rendered(scene, path, SCORED_FRAMES, SAMPLES, denoise=True))
    return arrays | {"blender": np.stack(theirs)}
