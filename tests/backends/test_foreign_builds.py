"""The builds of the CPU kernel that this Python cannot load, run through `replay.c`."""

import ctypes
import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.networks import LAYER_CASES, aligned_network
from support.pictures import error, noisy_render, psnr

from denoise_core.backends.cpu import abi
from denoise_core.backends.cpu.job import Execution, Weights, aligned_zeros, describe_pixels
from denoise_core.backends.cpu.library import has_vnni, instruction_sets
from denoise_core.backends.cpu.plan import StripPlan
from denoise_core.backends.protocol import Encoding, Transfer
from denoise_core.backends.reference import Reference
from denoise_core.backends.reference.pixels import scale_from_bins
from denoise_core.network.catalogue import load_variant
from denoise_core.network.graph import align
from tools import kernels

HARNESS = [Path(__file__).with_name("replay.c"), f"-I{kernels.SOURCES[0].parent}"]
ARM_LIBRARIES = Path("/usr/aarch64-linux-gnu")


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def sanitised(folder, *flags):
    need("gcc")
    checks = ["-Og", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wno-psabi"]
    command = ["gcc", *kernels.FLAGS, *checks, *flags, *kernels.SOURCES, *HARNESS]
    subprocess.run([*command, "-o", folder / "replay"], check=True)
    return [folder / "replay"]


def shipped(folder, platform, build, *flags):
    """The harness, linked to the very library that users of the platform get."""
    pytest.importorskip("ziglang")
    (library,) = (path for path in kernels.build_kernels(platform, folder) if build in path.name)
    command = [*kernels.compiler(kernels.PLATFORMS[platform]), *flags, *HARNESS, library]
    subprocess.run([*command, "-o", folder / "replay.exe"], check=True)
    return folder / "replay.exe"


def neon(folder):
    need("qemu-aarch64")
    if not ARM_LIBRARIES.is_dir():
        pytest.skip("libc6-arm64-cross is not installed")
    return ["qemu-aarch64", "-L", ARM_LIBRARIES, shipped(folder, "linux-arm64", "neon")]


def windows(folder, build):
    need("wine")
    if build not in instruction_sets():
        pytest.skip(f"this processor cannot run {build}")
    flags = [*kernels.PLATFORMS["windows-x64"].flags, "-lkernel32", "-Wl,--subsystem,console"]
    return ["wine", shipped(folder, "windows-x64", build, *flags)]


def probed(folder):
    """For Windows, as if its pages were so small that most functions need the stack probe."""
    need("wine")
    pytest.importorskip("ziglang")
    system, program = kernels.PLATFORMS["windows-x64"], folder / "replay.exe"
    command = [*kernels.compiler(system), *system.flags, "-lkernel32", "-Wl,--subsystem,console"]
    sources = ["-mstack-probe-size=64", *HARNESS, *kernels.SOURCES]
    subprocess.run([*command, *sources, "-o", program], check=True)
    calls = subprocess.check_output(["objdump", "-d", program], text=True)
    assert "sub    %rax,%rsp" in calls, "no frame is probed"
    return ["wine", program]


BUILDS = {
    "sanitised": lambda folder: sanitised(folder),
    "sanitised with the vector width of AVX-512": lambda f: sanitised(f, "-DQUELL_AVX512_SHAPES"),
    "neon": neon,
    "windows portable": lambda folder: windows(folder, "portable"),
    "windows with stack probes": probed,
    "windows avx2": lambda folder: windows(folder, "avx2"),
    "windows avx512": lambda folder: windows(folder, "avx512"),
}


def replay(command, environment, network, encoding, sources, products=abi.FLOATS):
    """The picture and the exposure that the harness computes."""
    height, width, _ = sources[0].shape
    target = np.zeros_like(sources[0])
    bins = np.zeros((align(height) // 16, align(width) // 16), np.float32)
    plan = StripPlan(network, align(height), align(width), threads=1)
    arena = aligned_zeros(plan.arena_size)
    arena[:] = np.nan  # so that reading what was never written shows
    job = Execution(
        plan, Weights(network, products), arena, describe_pixels(encoding, sources, target, (0, 0))
    )
    regions = [
        *((ctypes.addressof(s), bytes(s)) for s in (job.shared, job.stages, job.workers[0])),
        *((array.ctypes.data, array.tobytes()) for array in (target, bins, *sources, *job.buffers)),
    ]
    message = struct.pack("<q", len(regions)) + b"".join(
        struct.pack("<qq", address, len(data)) + data for address, data in regions
    )
    output = subprocess.run(
        command, input=message, stdout=subprocess.PIPE, check=True, env=environment, timeout=300
    )
    picture, bins = np.split(np.frombuffer(output.stdout, np.float32), [target.size])
    return picture.reshape(target.shape), scale_from_bins(bins)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    wine = {"WINEPREFIX": str(tmp_path_factory.mktemp("wine")), "WINEDEBUG": "-all"}
    variables = os.environ | wine | {"ASAN_OPTIONS": "detect_leaks=0"}
    # Wine's server ends after three idle seconds, and a program that starts just then fails.
    if server := shutil.which("wineserver"):
        subprocess.run([server, "--persistent=600"], env=variables, check=True)
    yield variables
    if server:
        subprocess.run([server, "--kill"], env=variables, check=False)


@pytest.mark.foreign
@pytest.mark.parametrize("build", BUILDS)
def test_it_gives_the_reference_picture(build, tmp_path, environment):
    command = BUILDS[build](tmp_path)
    hdr = Encoding(Transfer.PU, hdr=True, scale=0.7)
    for network, encoding, size in [
        (load_variant("rt_hdr_alb_nrm"), hdr, (19, 35)),
        (LAYER_CASES["three inputs"], hdr, (5, 32)),
        (LAYER_CASES["four levels"], Encoding(Transfer.LINEAR, signed=True), (450, 3)),
        (LAYER_CASES["upsample and concatenate"], Encoding(Transfer.SRGB), (1, 300)),
    ]:
        sources = noisy_render(*size)[: network.inputs // 3]
        expected = np.empty_like(sources[0])
        Reference().run(network, encoding, sources, expected, (0, 0), lambda fraction: None)
        picture, scale = replay(command, environment, network, encoding, sources)
        assert error(picture, expected, encoding.scale, encoding.signed) <= 2e-4
        assert scale == pytest.approx(Reference().exposure(sources[0]), rel=1e-5)
    if build == "windows avx512" and not has_vnni(512):
        return
    # Builds without the instructions do each lane in C, where a sanitiser stops at any overflow.
    sources = noisy_render(19, 35)
    for network in load_variant("rt_hdr_alb_nrm_small"), aligned_network(200, 1e9, 1e3):
        expected = np.empty_like(sources[0])
        Reference().run(network, hdr, sources, expected, (0, 0), lambda fraction: None)
        assert (
            psnr(replay(command, environment, network, hdr, sources, abi.INTEGERS)[0], expected)
            >= 70
        )
    # Values beyond what floats can square, or hold.
    for inner in 1e-25, 1e19, 1e38:
        replay(command, environment, aligned_network(40, inner, 1), hdr, sources, abi.INTEGERS)
