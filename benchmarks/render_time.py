"""What subpixels save: the samples and the time that Blender's denoiser needs for the same error.

Run it with a Python that has `bpy`: `python -m benchmarks.render_time`. Renders are kept with their
times in a folder, so the first run is the one that needs a quiet machine.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .blender_host import ADDON, installed, seconds, timed
from .quality.measures import interpolated, squared_error
from .quality.sheets import sheet, shown


@dataclass(frozen=True)
class Mode:
    samples: int
    denoiser: str = "quell"
    subpixels: int = 2
    passes: str = "beauty"
    quality: str = "high"
    threshold: float = 0
    """Of adaptive sampling."""
    seed: int = 0

    def __str__(self) -> str:
        words = [f"{self.samples} samples", f"{self.subpixels} x {self.subpixels}"]
        words += ["all passes"] * (self.passes == "all") + ["best"] * (self.quality == "best")
        return ", ".join(words + [f"adaptive {self.threshold}"] * bool(self.threshold))

    def by(self, denoiser: str) -> "Mode":
        return Mode(self.samples, denoiser, 1, threshold=self.threshold)


class Shot(NamedTuple):
    pixels: Any
    seconds: float
    denoising: float
    """The part of that which Quell's denoising took."""


class Plan(NamedTuple):
    size: tuple[int, int]
    reference_samples: int
    ladder: Sequence[int]
    """The samples at which Blender's denoiser is measured. Between them it is interpolated."""
    modes: Sequence[Mode]


PLAIN = (Mode(16), Mode(64), Mode(256), Mode(256, threshold=0.01))
COMBINATIONS = (
    Mode(64, quality="best"),
    Mode(64, passes="all"),
    Mode(63, subpixels=3),
    Mode(63, subpixels=3, passes="all"),
)
SMALL = Plan((192, 120), 512, (16, 64, 256, 512), (*PLAIN, *COMBINATIONS))
LARGE = Plan((960, 540), 48, (16, 48), (Mode(16),))


def render(folder: Path, build: Callable[[], Any], size: tuple[int, int], mode: Mode) -> Shot:
    path = folder / f"{build.__name__} {size[0]} {mode} {mode.denoiser} {mode.seed}.npz"
    if not path.exists():
        np.savez(path, *_render(folder / "latest.exr", build(), size, mode))
    pixels, *times = np.load(path).values()
    return Shot(pixels, *map(float, times))


def _render(path: Path, scene: Any, size: tuple[int, int], mode: Mode) -> Shot:
    from .quality import renders, stills

    bpy = import_module("bpy")
    if mode.denoiser == "quell":
        bpy.ops.preferences.addon_enable(module=ADDON)
        scene.quell.enabled = True
        for name in ("subpixels", "passes", "quality"):
            setattr(scene.quell, name, getattr(mode, name))
    if mode.passes == "all":
        renders.store_light_passes(scene)
    while mode.passes != "all" and scene.view_layers[0].lightgroups:
        bpy.ops.scene.view_layer_remove_lightgroup()
    cycles = scene.cycles
    cycles.use_adaptive_sampling, cycles.adaptive_threshold = bool(mode.threshold), mode.threshold
    pipeline = import_module(f"{ADDON}.denoise_core.pipeline")
    with timed(pipeline, "_denoise") as denoising:
        work = partial(renders.render, scene, path, mode.samples, size, mode.denoiser == "blender")
        total = seconds(partial(work, seed=mode.seed))
    return Shot(np.array(stills.load(path)["Combined"]), total, sum(denoising))


def compare(shoot: Callable[[Mode], Shot], plan: Plan) -> Iterator[tuple[Mode, list[float]]]:
    """Gain in decibels; Blender's samples and time for that error; the tracing time, as ratios."""
    decibels = partial(_decibels, shoot, plan)
    ladder = [Mode(samples).by("blender") for samples in plan.ladder]
    levels, times = [decibels(each) for each in ladder], [shoot(each).seconds for each in ladder]
    for mode in plan.modes:
        ours, even = shoot(mode), replace(mode, samples=64) if mode.samples == 63 else mode
        needed = np.exp(interpolated(decibels(mode), levels, np.log(plan.ladder)))
        their_time = interpolated(needed, plan.ladder, times)
        tracing = (ours.seconds - ours.denoising) / shoot(even.by("none")).seconds
        gain = decibels(mode) - decibels(even.by("blender"))
        yield mode, [gain, needed, ours.seconds / their_time, tracing]


def _decibels(shoot: Callable[[Mode], Shot], plan: Plan, mode: Mode) -> float:
    references = [shoot(reference).pixels for reference in _references(plan)]
    return float(-10 * np.log10(squared_error(shoot(mode).pixels, *references)))


def _references(plan: Plan) -> list[Mode]:
    return [Mode(plan.reference_samples, "none", 1, seed=seed) for seed in (1, 2)]


def report(folder: Path, builders: Sequence[Callable[[], Any]], plan: Plan) -> None:
    results = [dict(compare(partial(render, folder, b, plan.size), plan)) for b in builders]
    names = [build.__name__ for build in builders]
    print("| Mode |", " | ".join(names), "| Mean | Blender's samples | Time | Tracing |")
    print("| --- " * (len(names) + 5) + "|")
    for mode in plan.modes:
        gains, *ratios = np.array([result[mode] for result in results]).T
        samples, time, tracing = np.exp(np.log(ratios).mean(axis=1))
        cells = [f"{gain:+.2f}" for gain in (*gains, gains.mean())]
        print(f"| {mode} | {' | '.join(cells)} | {samples:.0f} | {time:.2f}x | {tracing:.2f}x |")
    print(flush=True)


def check_estimate(folder: Path, build: Callable[[], Any]) -> str:
    """Estimate Samples at 64 with 2 x 2 subpixels, beside the answer from whole frames."""
    decibels = partial(_decibels, partial(render, folder, build, SMALL.size), SMALL)
    ladder = (16, 64, 256)
    levels = [decibels(Mode(samples)) for samples in ladder]
    truth = np.exp(interpolated(decibels(Mode(64).by("blender")), levels, np.log(ladder)))
    bpy, scene = import_module("bpy"), build()
    bpy.ops.preferences.addon_enable(module=ADDON)
    scene.render.resolution_x, scene.render.resolution_y = SMALL.size
    scene.cycles.samples, scene.quell.subpixels, scene.frame_end = 64, 2, 1
    with suppress(RuntimeError):  # It cannot tell.
        bpy.ops.quell.estimate_samples()
    return f"{build.__name__}: estimated {scene.quell.estimated_samples}, measured {truth:.0f}"


def close_ups(shoot: Callable[[Mode], Shot], plan: Plan) -> Any:
    mode = plan.modes[0]
    pictures = {
        f"{mode.samples} samples": shoot(mode.by("none")).pixels,
        "Blender's denoiser": shoot(mode.by("blender")).pixels,
        "Quell, 2 x 2 subpixels": shoot(mode).pixels,
        f"{2 * plan.reference_samples} samples, not denoised": np.mean(
            [shoot(each).pixels for each in _references(plan)], axis=0
        ),
    }
    windows = np.s_[350:450, 200:320], np.s_[90:190, 430:550]
    rows = [{name: shown(image[at]) for name, image in pictures.items()} for at in windows]
    return sheet(rows, zoom=2)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.render_time", description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the scenes meant for tuning")
    parser.add_argument("--renders", type=Path, default=Path("build/render_time"))
    arguments = parser.parse_args()
    folder = arguments.renders.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with installed():
        from .quality import scenes

        # Has the modules and the weights loaded before anything is timed.
        _render(folder / "latest.exr", scenes.toys(), (32, 32), Mode(4))
        if arguments.tuning:
            return report(folder, scenes.TUNING, SMALL)
        report(folder, (*scenes.REPORTED, scenes.creature), SMALL)
        report(folder, [scenes.creature], LARGE)
        for build in scenes.REPORTED:
            print(check_estimate(folder, build), flush=True)
        shoot = partial(render, folder, scenes.creature, LARGE.size)
        return close_ups(shoot, LARGE).save(folder / "subpixels.png")


if __name__ == "__main__":
    main()
