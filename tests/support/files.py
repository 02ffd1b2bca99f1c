"""Image files for tests, written and read without Quell's own code, and the command run on them."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import OpenEXR
import OpenImageIO as oiio  # noqa: N813 (its documented short name)
import pytest

from denoise_core import denoise
from denoise_core.cli import main
from support.pictures import noisy_render

CHECKOUT = Path(__file__).parents[2]
SAMPLES = CHECKOUT.parent / "shared" / "data" / "samples"
QUICK = ("--quality", "fast", "--prefilter", "fast", "--threads", "1", "--backend", "cpu")
ENVIRONMENT = os.environ | {"PYTHONPATH": str(CHECKOUT), "OPENBLAS_NUM_THREADS": "1"}

needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"no sample files in {SAMPLES}")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def reports(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("quell: error")]


def quell(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return Ran(status, out.getvalue(), err.getvalue())


def quick(*words, status=0):
    """`quell denoise` with the smallest network."""
    ran = quell("denoise", *QUICK, "--json", *words)
    assert ran.status == status, ran.err
    return ran


def start_quick(*words, stderr=subprocess.PIPE, **settings):
    command = [sys.executable, "-m", "denoise_core", "denoise", *QUICK, *map(str, words)]
    return subprocess.Popen(command, env=ENVIRONMENT, text=True, stderr=stderr, **settings)


def expected(color, *guides, **options):
    """What `quick` must give for top-down arrays: the network sees their rows bottom-up."""
    options = {"quality": "fast", "prefilter": "fast", "threads": 1, "backend": "cpu"} | options
    return denoise(*(image[::-1] for image in (color, *guides)), **options)[::-1]


def channels(name, pixels, letters="RGBA"):
    """A pass as the channels of an EXR."""
    prefix = f"{name}." if name else ""
    return {prefix + letters[i]: pixels[..., i] for i in range(pixels.shape[2])}


def blender_channels(seed=0, size=(24, 32), layer="ViewLayer"):
    color, albedo, normal = noisy_render(*size, seed)
    return (
        channels(f"{layer}.Combined", np.dstack([color, np.ones(size, np.float32)]))
        | channels(f"{layer}.Denoising Albedo", albedo)
        | channels(f"{layer}.Denoising Normal", normal, "XYZ")
    )


def write_exr(path, *parts, header=()):
    """Each part is its channels by name, or those and its own attributes."""
    made = []
    for part in parts:
        pixels, own = part if isinstance(part, tuple) else (part, {})
        attributes = {"compression": OpenEXR.ZIP_COMPRESSION, **dict(header), **own}
        planes = {name: np.ascontiguousarray(plane) for name, plane in pixels.items()}
        made.append(OpenEXR.Part(attributes, planes, attributes.get("name", "")))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    OpenEXR.File(made).write(str(path))
    return Path(path)


def read_exr(path):
    """The attributes and the channels of each part."""
    file = OpenEXR.File(str(path), separate_channels=True)
    return [
        (dict(part.header), {name: channel.pixels for name, channel in part.channels.items()})
        for part in file.parts
    ]


def read_pass(path, name, letters="RGB", part=None):
    parts = read_exr(path)
    planes = parts[part][1] if part is not None else {k: v for _, p in parts for k, v in p.items()}
    return np.dstack([planes[f"{name}.{letter}" if name else letter] for letter in letters])


def changed_channels(before, after):
    """The channels, as part and name, that differ in any bit. All must keep type and shape."""
    changed = set()
    for part, ((_, old), (_, new)) in enumerate(
        zip(read_exr(before), read_exr(after), strict=True)
    ):
        assert {k: (v.dtype, v.shape) for k, v in old.items()} == {
            k: (v.dtype, v.shape) for k, v in new.items()
        }
        changed |= {(part, name) for name in old if old[name].tobytes() != new[name].tobytes()}
    return changed


def write_shot(folder, numbers, name="shot_{:04d}.exr", size=(24, 32)):
    return [write_exr(folder / name.format(n), blender_channels(abs(n), size)) for n in numbers]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_picture(path, pixels, **attributes):
    """Any other format. Alpha is straight where the format has it so."""
    kind = {"B": "uint8", "H": "uint16", "e": "half", "f": "float"}[pixels.dtype.char]
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], kind)
    for name, value in {"oiio:UnassociatedAlpha": 1, **attributes}.items():
        spec.attribute(name, value)
    writer = oiio.ImageOutput.create(str(path))
    assert writer.open(str(path), spec)
    assert writer.write_image(np.ascontiguousarray(pixels))
    assert writer.close()
    return path


def read_picture(path, kind="float"):
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    reader = oiio.ImageInput.open(str(path), config)
    pixels = reader.read_image(kind)
    reader.close()
    return pixels


def unnamed_bytes(folder):
    """The size of the files without a name that this process has open in a folder, on Linux."""
    sizes = {}
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            if link.readlink().parent == Path(folder) and not link.stat().st_nlink:
                sizes[link.stat().st_ino] = link.stat().st_size
    return sum(sizes.values())
