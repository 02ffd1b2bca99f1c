"""What `quell denoise` costs on top of denoising. Run as `python -m benchmarks.shots MEASURE`.

length:   a shot of 200 frames against one of 20, in time and in memory
overhead: a shot of large EXRs against its denoising plus a plain copy through the EXR library
refusal:  time and memory to refuse files that claim a huge size, or are truncated

Every run of the command has a process of its own. The peak memory needs Linux.
"""

import argparse
import json
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from denoise_core import Denoiser
from denoise_core.files.write import write_passes
from denoise_core.filter.arrays import Array

_CHILD = """
import json, sys, time
import denoise_core.batch.execution
from denoise_core.cli import main
start = time.perf_counter()
status = main(sys.argv[1:])
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(json.dumps([status, time.perf_counter() - start, peak / 1000]))
"""


def command(*words: object, status: int = 0) -> tuple[float, float]:
    """Run `quell denoise` in a new process. Return its seconds after imports and its peak MB."""
    arguments = [sys.executable, "-c", _CHILD, "denoise", *map(str, words)]
    ran = subprocess.run(arguments, capture_output=True, text=True, check=True)
    ended, seconds, megabytes = json.loads(ran.stdout)
    assert ended == status, ran.stderr
    return seconds, megabytes


def write_frame(path: Path, size: Sequence[int], passes: int) -> list[Array]:
    """Write noisy gradients as a 32-bit ZIP EXR, as Blender does. Return the colour and guides."""
    (width, height), random = size, np.random.default_rng(0)
    ramp = np.linspace(0.1, 0.9, width, dtype=np.float32)[:, None]
    names = ["Combined", "Denoising Albedo", "Denoising Normal"]
    names += [f"aov{index}" for index in range(passes - 3)]
    arrays = [ramp * random.random((height, width, 3), np.float32) for _ in names]
    write_passes(path, {("ViewLayer", ""): dict(zip(names, arrays, strict=True))})
    return arrays[:3]


def link_shot(frame: Path, count: int) -> Path:
    folder = frame.with_name(f"shot{count}")
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:04d}.exr").hardlink_to(frame)
    return folder


def length(frame: Path, arguments: argparse.Namespace) -> None:
    write_frame(frame, arguments.size or (384, 216), passes=5)
    few = arguments.frames or 20
    flags = "--quality", arguments.quality, "--prefilter", "fast"
    short, long = (command(link_shot(frame, count), *flags) for count in (few, 10 * few))
    for count, (seconds, megabytes) in ((few, short), (10 * few, long)):
        print(f"{count} frames: {seconds:.2f} s, {megabytes:.0f} MB")
    print(f"time {long[0] / short[0]:.2f}x, memory {long[1] / short[1]:.2f}x")


def overhead(frame: Path, arguments: argparse.Namespace) -> None:
    arrays = write_frame(frame, arguments.size or (1920, 1080), passes=20)
    with Denoiser(quality=arguments.quality, prefilter="fast") as denoiser:
        denoiser.denoise(*arrays)
        start = time.perf_counter()
        denoiser.denoise(*arrays)
        denoising = time.perf_counter() - start

    start, target = time.perf_counter(), str(frame.with_name("copy.exr"))
    reader, writer = oiio.ImageInput.open(str(frame)), oiio.ImageOutput.create(target)
    assert reader is not None
    assert writer is not None
    pixels = reader.read_image()
    assert pixels is not None
    assert writer.open(target, reader.spec())
    assert writer.write_image(pixels)
    assert writer.close()
    copying = time.perf_counter() - start
    del pixels

    count = arguments.frames or 3
    flags = "--quality", arguments.quality, "--prefilter", "fast"
    seconds, megabytes = command(link_shot(frame, count), *flags)
    print(f"denoising {denoising:.2f} s, plain copy {copying:.2f} s")
    print(f"shot: {seconds / count:.2f} s a frame, {megabytes:.0f} MB")
    print(f"{seconds / count / (denoising + copying):.2f}x their sum")


def refusal(frame: Path, arguments: argparse.Namespace) -> None:
    write_frame(frame, arguments.size or (1920, 1080), passes=5)
    data = frame.read_bytes()
    at = data.index(b"dataWindow\0box2i\0") + 21

    def claiming(side: int) -> bytes:
        return data[:at] + struct.pack("<4i", 0, 0, side - 1, side - 1) + data[at + 16 :]

    for name, content in {
        "claims 1,000,000 pixels a side": claiming(1_000_000),
        "claims 16,000 pixels a side": claiming(16_000),
        "lacks its last 1%": data[: len(data) * 99 // 100],
        "is no image": data[1000:],
    }.items():
        frame.write_bytes(content)
        start = time.perf_counter()
        megabytes = command(frame, status=1)[1]
        print(f"{name}: {time.perf_counter() - start:.2f} s with start-up, {megabytes:.0f} MB")


def main() -> None:
    measures = {each.__name__: each for each in (length, overhead, refusal)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--size", nargs=2, type=int, metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--frames", type=int, help="the length of the shorter or only shot")
    parser.add_argument("--quality", default="fast", help="the networks' quality")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[arguments.measure](Path(folder, "frame.exr"), arguments)


if __name__ == "__main__":
    main()
