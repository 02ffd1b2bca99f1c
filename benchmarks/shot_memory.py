"""Compare the peak memory of `quell denoise` with the estimate from `--dry-run`.

`python -m benchmarks.shot_memory [CASE…]`, on Linux. The files are half-float, with light groups.
"""

import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from denoise_core import denoise_files

from .shots import command


class Case(NamedTuple):
    size: tuple[int, int]
    groups: int
    frames: int = 2
    temporal: int = 0
    has_floats: bool = False
    """Add a full-float Depth pass, as Blender does. All channels are then loaded as full floats."""


CASES = {
    "plain": Case((1920, 1080), 0, frames=4),
    "groups": Case((1920, 1080), 30),
    "mixed": Case((1920, 1080), 30, frames=1, has_floats=True),
    "temporal": Case((1920, 1080), 3, frames=7, temporal=2),
    "many passes": Case((960, 540), 300, frames=1),
    "many pixels": Case((6144, 3456), 3, frames=1),
}


def write_frame(path: Path, case: Case, seed: int = 0, compression: str = "none") -> int:
    """Write a noisy frame with light groups, and return its uncompressed size in bytes."""
    (width, height), random = case.size, np.random.default_rng(seed)
    waves = np.sin(np.arange(width, dtype=np.float32) / 9 + seed / 3)[:, None]
    albedo = np.broadcast_to(0.5 + 0.3 * waves, (height, width, 3))
    color = albedo * random.random((height, width, 3), np.float32)
    passes = {"Combined": color, "Denoising Albedo": albedo, "Denoising Normal": albedo}
    share = (color / max(case.groups, 1)).astype(np.float16)
    passes |= {f"Combined_{index}": share for index in range(case.groups)}
    names = [f"ViewLayer.{name}.{letter}" for name in passes for letter in "RGB"]
    planes = [*passes.values(), *[color[..., :1]] * case.has_floats]
    pixels = np.concatenate(planes, axis=2, dtype=np.float16)
    spec = oiio.ImageSpec(width, height, pixels.shape[2], "half")
    spec.channelnames = (*names, *["ViewLayer.Depth.Z"] * case.has_floats)
    if case.has_floats:
        spec.channelformats = tuple(map(oiio.TypeDesc, ["half"] * len(names) + ["float"]))
    spec.attribute("compression", compression)
    writer = oiio.ImageOutput.create(str(path))
    assert writer and writer.open(str(path), spec) and writer.write_image(pixels) and writer.close()  # noqa: PT018
    return pixels.nbytes


def measure(folder: Path, name: str, case: Case) -> None:
    size = write_frame(folder / "1.exr", case)
    for number in range(2, case.frames + 1):
        (folder / f"{number}.exr").hardlink_to(folder / "1.exr")
    options = {"passes": "all", "quality": "fast", "prefilter": "fast", "temporal": case.temporal}
    options |= {"max_memory": 200}
    foretold = denoise_files(folder, dry_run=True, **options)[0].peak_memory  # type: ignore[arg-type]
    flags = (f"--{key.replace('_', '-')}={value}" for key, value in options.items())
    _, peak = command(folder, *flags)
    print(f"| {name} | {size / 1e6:.0f} MB | {peak:.0f} MB | {foretold} MB |", flush=True)


if __name__ == "__main__":
    print("| Case | File | Peak | Foretold |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), name, CASES[name])
