"""Compiles the CPU kernel, once for each instruction set, with the C compiler inside Zig."""

import argparse
import os
import platform
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

_CORE = Path(__file__).resolve().parents[1] / "denoise_core"
SOURCES = sorted(_CORE.glob("**/kernel/*.c"))
LIBRARIES = _CORE / "backends" / "cpu" / "lib"
_ARITHMETIC = ("-O3", "-ffp-contract=on", "-fno-math-errno")
FLAGS = ("-std=c11", *_ARITHMETIC, "-Wall", "-Werror", "-fvisibility=hidden")

_X86 = {
    "portable": ("-mcpu=baseline",),
    "avx2": ("-mcpu=x86_64_v3",),
    "avx512": ("-mcpu=x86_64_v4", "-mprefer-vector-width=512"),
}
# Every 64-bit Arm processor has NEON, so its build is the portable one too.
_ARM = {"neon": ("-mcpu=baseline",)}


@dataclass(frozen=True)
class Platform:
    target: str
    suffix: str
    wheel_tag: str
    builds: Mapping[str, tuple[str, ...]]
    flags: tuple[str, ...] = ()


# The kernel calls no C library. Saying so spares Zig minutes of building one.
_BARE = ("-nostdlib", "-ffreestanding", "-fno-stack-protector")
PLATFORMS = {
    "linux-x64": Platform("x86_64-linux-gnu.2.28", ".so", "manylinux_2_28_x86_64", _X86, _BARE),
    "linux-arm64": Platform("aarch64-linux-gnu.2.28", ".so", "manylinux_2_28_aarch64", _ARM, _BARE),
    "windows-x64": Platform("x86_64-windows-gnu", ".dll", "win_amd64", _X86, _BARE),
    "macos-arm64": Platform("aarch64-macos.11.0", ".dylib", "macosx_11_0_arm64", _ARM),
    "macos-x64": Platform("x86_64-macos.11.0", ".dylib", "macosx_11_0_x86_64", _X86),
}


def this_platform() -> str:
    system = platform.system().lower().replace("darwin", "macos")
    machine = platform.machine().lower()
    machine = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}.get(machine, machine)
    if f"{system}-{machine}" not in PLATFORMS:
        raise SystemExit(f"Quell builds for {', '.join(PLATFORMS)}, not for {system}-{machine}.")
    return f"{system}-{machine}"


def compiler(system: Platform) -> tuple[str, ...]:
    """The start of a command that compiles the kernel for a platform."""
    return (sys.executable, "-m", "ziglang", "cc", "-target", system.target, *FLAGS)


def compile_library(command: Sequence[str], library: Path) -> None:
    # A running process may have the old library mapped, so that one is replaced, not overwritten.
    library.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=library.parent) as staging:
        built = Path(staging, library.name)
        subprocess.run([*command, "-shared", "-fPIC", "-s", "-o", built, *SOURCES], check=True)
        built.replace(library)


def build_kernels(platform_name: str, folder: Path = LIBRARIES) -> list[Path]:
    """Build a platform's libraries into the folder, and return their paths."""
    system = PLATFORMS[platform_name]
    libraries = [folder / f"kernel-{name}{system.suffix}" for name in system.builds]
    commands = [(*compiler(system), *system.flags, *flags) for flags in system.builds.values()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_library, commands, libraries))
    return libraries


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", choices=PLATFORMS, help="default: this machine's")
    parser.add_argument("--folder", type=Path, default=LIBRARIES)
    arguments = parser.parse_args()
    build_kernels(arguments.platform or this_platform(), arguments.folder)
