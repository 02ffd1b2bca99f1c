"""Compiling CUDA C++ with NVRTC. It needs neither a GPU nor NVIDIA's headers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .... import cache
from ...protocol import DeviceError

_HEADERS = sorted(Path(__file__).parent.glob("*.cuh"))


@dataclass(frozen=True)
class Kernel:
    """A function of a .cu file, specialised by macros."""

    file: Path
    function: str
    macros: tuple[tuple[str, int], ...] = ()


def build(nvrtc: Any, kernel: Kernel, architecture: int) -> bytes:
    """Return a kernel's code for a GPU of this architecture, compiling it unless it is cached."""
    sources = [path.read_bytes() for path in (kernel.file, *_HEADERS)]
    key = (sources, kernel.macros, architecture, nvrtc.getVersion())
    code = cache.recall_bytes("kernels", key)
    if code is None:
        code, _ = compile_kernel(nvrtc, kernel, architecture)
        cache.remember_bytes("kernels", key, code)
    return code


def compile_kernel(
    nvrtc: Any, kernel: Kernel, architecture: int, *options: str
) -> tuple[bytes, str]:
    """Compile a kernel, and return its code and the compiler's log.

    The code is machine code, or PTX for a GPU that is newer than the compiler.
    """
    target = max((each for each in nvrtc.getSupportedArchs() if each <= architecture), default=0)
    if not target:
        raise DeviceError("This GPU is too old for the installed CUDA. Try the cuda12 extra.")
    native = target == architecture
    options += (f"--gpu-architecture={'sm' if native else 'compute'}_{target}", "--std=c++17")
    options += tuple(f"-D{name}={value:d}" for name, value in kernel.macros)
    program = nvrtc.createProgram(
        kernel.file.read_text(encoding="ascii"),
        kernel.file.name,
        [header.read_bytes() for header in _HEADERS],
        [header.name.encode() for header in _HEADERS],
    )
    try:
        nvrtc.compileProgram(program, options)
        code = nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program)
        return code, nvrtc.getProgramLog(program)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program)
        raise DeviceError(f"NVRTC cannot compile {kernel.file.name}: {error} {log}") from error
    finally:
        nvrtc.destroyProgram(program)
