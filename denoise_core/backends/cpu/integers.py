"""`cpu16`: the same kernel with its products in 16-bit integers."""

from dataclasses import replace

from ...options import Options
from .. import cpu
from ..protocol import UnusableError
from . import abi
from .backend import Cpu
from .library import has_vnni, instruction_sets, load_kernel

_PRODUCTS = {"avx512": abi.FUSED_INTEGERS, "avxvnni": abi.FUSED_INTEGERS, "avx2": abi.INTEGERS}


def create(options: Options) -> Cpu:
    return cpu.start(_settled(options), _PRODUCTS[_settled(options).instruction_set])


def identify(options: Options) -> tuple[str]:
    return cpu.identify(_settled(options))


def is_faster(options: Options) -> bool:
    """Whether `cpu16` is faster than `cpu` here.

    It is not on AVX-512 without VNNI, since AVX-512 in floats beats AVX2 in integers.
    """
    return cpu.instruction_set(options) in _usable()


def _usable() -> list[str]:
    there = [name for name in instruction_sets() if name in _PRODUCTS]
    return [name for name in there if name != "avx512" or has_vnni(512)]


def _settled(options: Options) -> Options:
    if options.instruction_set == "auto" and _usable():
        return replace(options, instruction_set=_usable()[0])
    if options.instruction_set in _usable():
        return options
    # This raises its own error if the processor cannot run the instruction set at all.
    load_kernel(cpu.instruction_set(options))
    raise UnusableError(
        f"Here integers are no faster than floats with {cpu.instruction_set(options)}. "
        "Set backend to auto or cpu."
    )
