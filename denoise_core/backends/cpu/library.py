"""Loading the build of the kernel that suits this processor."""

import platform
import sys
from ctypes import CDLL, POINTER, c_int64, c_void_p
from functools import cache
from pathlib import Path

from ..protocol import UnusableError
from ..windows import to_load
from . import abi

FOLDER = Path(__file__).parent / "lib"
_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_ARM = platform.machine().lower() in ("aarch64", "arm64")


@cache
def instruction_sets() -> tuple[str, ...]:
    """Return the instruction sets that this processor runs, fastest first."""
    if _ARM:
        return ("neon", "portable")
    level = _open("portable").quell_x86_level()
    needs = {"avx512": 4, "avxvnni": 3 if has_vnni(256) else 5, "avx2": 3, "portable": 1}
    return tuple(name for name in needs if needs[name] <= level)


def has_vnni(bits: int) -> bool:
    """Whether the processor has VNNI, a multiply-add of 16-bit integers, for vectors this wide."""
    return not _ARM and bool(_open("portable").quell_has_vnni(c_int64(bits)))


def has_amx() -> bool:
    """Whether the processor has Intel's AMX, which Open Image Denoise uses and Quell does not."""
    return not _ARM and bool(_open("portable").quell_has_amx())


def load_kernel(instruction_set: str) -> CDLL:
    if instruction_set not in instruction_sets():
        raise UnusableError(
            f"This processor cannot run {instruction_set}. "
            f"Set instruction_set to auto or to one of: {', '.join(instruction_sets())}."
        )
    return _open("neon" if _ARM else instruction_set.replace("avxvnni", "avx2"))


@cache
def _open(build: str) -> CDLL:
    try:
        kernel = CDLL(str(to_load(FOLDER / f"kernel-{build}{_SUFFIX}")))
    except OSError as error:
        raise UnusableError(
            f"The CPU kernel does not load ({error}). Install the build of Quell that is meant for "
            "this system or, in a checkout, run `python tools/kernels.py`."
        ) from None
    kernel.quell_pack.argtypes = [POINTER(abi.Stage)]
    kernel.quell_work.argtypes = [POINTER(abi.Job), POINTER(abi.Worker)]
    kernel.quell_bin_luminance.argtypes = [POINTER(abi.ImageView), *[c_int64] * 4, c_void_p]
    kernel.quell_exercise.argtypes = [c_int64]
    kernel.quell_exercise.restype = c_int64
    return kernel
